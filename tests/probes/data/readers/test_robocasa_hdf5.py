import h5py
import numpy as np
import pytest

from probes import InputError
from tests.control_demos import ROBOCASA_CAMERAS, change, import_demos, write_robocasa

TASK = "PnPCounterToCab"


def imported(path, *overrides):
    return import_demos(path, "experiment=robocasa", f"tasks=[{TASK}]", "data.stride=1", *overrides)


def test_demos_are_stored_in_numeric_order_upright_and_without_object_state(tmp_path):
    write_robocasa(tmp_path, TASK, demos=11)
    write_robocasa(tmp_path, "OpenDrawer")
    store = imported(tmp_path, "data.demos=3")
    assert [(d.task_key, d.episode, d.steps) for d in store.demos] == [
        (TASK, number, 4) for number in (1, 2, 3)
    ]
    np.testing.assert_allclose(store.column("actions")[::4], [[n / 100] * 12 for n in (1, 2, 3)])
    np.testing.assert_allclose(
        store.column("proprioception")[2], [0.2, 0, 0, -1, 0, 0, 0, 0.02, -0.02], rtol=1e-6
    )
    for index, camera in enumerate(ROBOCASA_CAMERAS):
        frame = store.column(f"camera_{camera}")[2]
        assert (frame[0, 0].tolist(), frame[-1].max()) == ([120 + index, 0, 0], 0)


def test_human_demos_are_never_mixed_with_generated_ones(tmp_path):
    human = write_robocasa(tmp_path, TASK, demos=2)
    human.with_name("demo.hdf5").write_bytes(b"the states, without images")
    generated = write_robocasa(tmp_path, TASK, "mg/2024-05-04", demos=3)
    write_robocasa(tmp_path, "PnPCabToCounter", "mg/2024-05-04")
    assert len(imported(tmp_path).demos) == 2
    assert len(imported(generated.parent).demos) == 3
    with pytest.raises(InputError, match=r"no demos of PnPCabToCounter.*tasks=\[0\]"):
        imported(tmp_path, "tasks=[0,1]")


def claim_a_terabyte(path):
    key = "data/demo_1/obs/robot0_eye_in_hand_image"
    with h5py.File(path, "r+") as file:
        del file[key]
        file.create_dataset(key, (10**6, 1024, 1024), np.uint8, chunks=True)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.rename(path.with_name("demo.hdf5")), "human_im or mg_im"),
        (
            lambda path: path.with_name("a.hdf5").write_bytes(path.read_bytes()),
            r"a\.hdf5 and .*demo_gentex",
        ),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "cut short or damaged"),
        (lambda path: change(path, "data/demo_2/actions", lambda a: a[:, :7]), r"shape \(4, 7\)"),
        (lambda p: change(p, "data/demo_1/obs/robot0_gripper_qpos", lambda _: None), "has no obs/"),
        (lambda path: path.rename(path.parents[2] / path.name), "folder named for"),
        (claim_a_terabyte, "over the limit"),
    ],
)
def test_a_bad_file_gets_one_message(tmp_path, spoil, message):
    spoil(write_robocasa(tmp_path, TASK))
    with pytest.raises(InputError, match=message):
        imported(tmp_path)
