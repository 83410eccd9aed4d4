import os
import re
import shutil

import h5py
import numpy as np
import pytest

from envs import find_benchmark
from probes import InputError
from probes.data import importing
from probes.data.samples import Samples, choose_demos
from probes.data.store import StoreWriter
from tests.control_demos import change, import_demos, write_libero
from tests.helpers import Scripted, keep_still, run_short

TASKS = find_benchmark("libero_spatial").protocol.tasks
FILE = f"{TASKS[0].name}_demo.hdf5"


def demos_in(path, *overrides, **options):
    return import_demos(path, "experiment=libero_spatial", "tasks=[0]", *overrides, **options)


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MANIPAUDIT_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def path(tmp_path):
    """A made-up file with two demos of 18 steps."""
    return write_libero(tmp_path / "demos", TASKS[0].name)


@pytest.fixture
def recorded(tmp_path, libero_demos):
    """A copy of a file of the same shape that was recorded in the simulator."""
    return shutil.copy(libero_demos / "libero_spatial" / FILE, tmp_path / FILE)


@pytest.mark.sims
@pytest.mark.parametrize(("realign", "first_action", "count"), [("false", 0, 4), ("true", 1, 3)])
def test_an_observation_goes_with_its_own_rows_action_unless_realigned(
    recorded, realign, first_action, count
):
    store = demos_in(recorded, f"data.realign={realign}")
    samples = Samples(store, choose_demos(store, [TASKS[0].name], 1), chunk=15, padding=0)
    assert len(samples) == count
    with h5py.File(recorded) as file:
        demo, third = file["data/demo_0"], np.array([2])
        np.testing.assert_allclose(
            samples.actions(third)[0], demo["actions"][2 + first_action :][:15]
        )
        state = np.concatenate(
            [demo[f"obs/{k}"][2] for k in ("ee_pos", "ee_ori", "gripper_states")]
        )
        np.testing.assert_allclose(samples.proprioception(third)[0], state, rtol=1e-6)
        wrist = np.rot90(demo["obs/eye_in_hand_rgb"][2], 2)
        np.testing.assert_array_equal(samples.images(third, "robot0_eye_in_hand")[0], wrist)


@pytest.mark.sims
def test_one_state_gives_the_same_input_from_the_file_and_in_a_rollout(recorded, tmp_path):
    store = demos_in(recorded, try_simulator=True)
    watcher = Scripted(lambda *_: keep_still(12, width=7), cameras=None)
    plan = ["benchmark=libero_spatial", "benchmark.image_size=128", "episodes=2"]
    run_short(tmp_path / "run", watcher, *plan)
    for demo, request in zip(store.demos, watcher.requests, strict=True):
        seen = request.observation
        assert demo.task_key == seen.task_key
        np.testing.assert_array_equal(
            store.column("proprioception")[demo.first_frame], seen.proprioception
        )
        for name, frame in seen.images.items():
            np.testing.assert_array_equal(store.column(f"camera_{name}")[demo.first_frame], frame)


@pytest.mark.sims
def test_frames_that_were_already_turned_are_noticed(recorded):
    for camera in ("agentview_rgb", "eye_in_hand_rgb"):
        change(recorded, f"data/demo_0/obs/{camera}", lambda frames: frames[:, ::-1] // 2)
    with pytest.raises(InputError, match=r"data\.flip=horizontal"):
        demos_in(recorded, try_simulator=True)


@pytest.mark.sims
def test_a_quaternion_in_place_of_the_rotation_vector_is_noticed(recorded):
    change(recorded, "data/demo_0/obs/ee_states", lambda state: state * [1, 1, 1, 1 / np.pi, 1, 1])
    with pytest.raises(InputError, match=r"model\.proprioception=false"):
        demos_in(recorded, try_simulator=True)


def test_demos_are_taken_by_number(path):
    with h5py.File(path, "r+") as file:
        for number in (10, 2):
            file.copy("data/demo_1", f"data/demo_{number}")
    assert [demo.episode for demo in demos_in(path, "data.demos=3").demos] == [0, 1, 2]
    assert [demo.episode for demo in demos_in(path).demos] == [0, 1, 2, 10]


def test_the_file_its_folder_and_the_folder_above_give_one_store(path):
    (path.parent / f"._{FILE}").write_text("What macOS leaves.")
    assert len({demos_in(place).folder for place in (path, *path.parents[:2])}) == 1


def test_an_interrupted_import_goes_on_and_a_changed_file_is_read_anew(path, monkeypatch):
    add, added = StoreWriter.add, []

    def add_one(writer, demo, arrays):
        added.append(demo.episode)
        if added == [0, 1]:
            raise KeyboardInterrupt
        add(writer, demo, arrays)

    monkeypatch.setattr(StoreWriter, "add", add_one)
    with pytest.raises(KeyboardInterrupt):
        demos_in(path)
    assert demos_in(path).steps == demos_in(path).steps == 36
    assert added == [0, 1, 1]
    change(path, "data/demo_1/actions", np.zeros_like)
    assert not demos_in(path).column("actions")[18:].any()


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.999])
def test_a_truncated_file_gets_one_message(path, no_simulator, share):
    os.truncate(path, int(path.stat().st_size * share))
    with pytest.raises(InputError, match=rf"\A{re.escape(str(path))} .*damaged.*\Z"):
        demos_in(path.parent, try_simulator=True)


def test_train_refuses_a_bad_file_before_a_simulator_starts(path, tmp_path, cli, no_simulator):
    os.truncate(path, 1000)
    recipe = ["experiment=libero_spatial", "tasks=[0]", "model.image=false"]
    ran = cli("train", *recipe, f"data.path={path.parent}", f"output={tmp_path / 'out'}")
    assert str(path) in ran.refusal


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["experiment=libero_goal"], "libero_spatial.* libero_goal"),
        (["experiment=toy"], "none of toy"),
        (["tasks=null"], r"8 more.* tasks=\[0\]"),
        (["data.cameras=[agentview_rgb]"], "data.cameras .*agentview, robot0_eye_in_hand"),
        (["data.cameras=[agentview_rgb,wrist]"], "demo_0 has no obs/wrist"),
    ],
)
def test_demos_that_do_not_suit_the_command(path, overrides, message):
    with pytest.raises(InputError, match=message):
        demos_in(path.parent, *overrides)


@pytest.mark.parametrize(
    ("key", "alter", "message"),
    [
        ("actions", lambda _: None, "demo_1 has no actions"),
        ("actions", lambda values: values[:, :6], r"actions of shape \(18, 6\)"),
        ("actions", lambda values: values * np.nan, "NaN .*actions"),
        ("actions", lambda values: values[:-1], r"proprioception of shape \(18, 8\)"),
        ("obs/agentview_rgb", lambda frames: frames / 255, "float64 frames"),
        ("obs/agentview_rgb", lambda frames: frames[1:], r"frames of shape \(17,"),
        ("obs/agentview_rgb", lambda frames: frames[:, ::2], "frames of 16 x 8"),
    ],
)
def test_a_demo_that_cannot_be_right_is_named(path, key, alter, message):
    change(path, f"data/demo_1/{key}", alter)
    with pytest.raises(InputError, match=message):
        demos_in(path)


def test_a_file_under_another_tasks_name_or_in_two_places_is_refused(path):
    shutil.copy(path, path.with_name(f"{TASKS[1].name}_demo.hdf5"))
    with pytest.raises(InputError, match=f"holds demos of {TASKS[0].name}"):
        demos_in(path.parent, "tasks=[1]")
    shutil.copy(path, path.parents[1])
    with pytest.raises(InputError, match=f"{FILE} and .*{FILE}"):
        demos_in(path.parents[1])


def test_limits_of_memory_and_disk_are_met_before_any_reading(path, monkeypatch):
    with monkeypatch.context() as patch:
        nearly_full = shutil.disk_usage(path)._replace(free=10**4)
        patch.setattr(importing.shutil, "disk_usage", lambda _: nearly_full)
        with pytest.raises(InputError, match="MANIPAUDIT_CACHE"):
            demos_in(path)
    with h5py.File(path, "r+") as file:
        del file["data/demo_1/obs/agentview_rgb"]
        file.create_dataset(
            "data/demo_1/obs/agentview_rgb", (10**6, 128, 128, 3), "u1", chunks=True
        )
    with pytest.raises(InputError, match=" 4 GiB"):
        demos_in(path)


def test_a_damaged_text_attribute_is_refused_and_does_not_hang(path):
    content = bytearray(path.read_bytes())
    content[content.index(b"GCOL") + 24] = 255  # The length of the first text in the file's heap.
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"damaged.*bddl_file_name"):
        demos_in(path.parent)


def test_a_file_that_is_edited_in_place_is_imported_again(path):
    before, times = demos_in(path.parent).column("actions")[5, 0], path.stat()
    with h5py.File(path, "a") as file:
        file["data/demo_0/actions"][5, 0] = before + 0.25
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert demos_in(path.parent).column("actions")[5, 0] == pytest.approx(before + 0.25)
