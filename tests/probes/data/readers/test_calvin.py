"""Files in CALVIN's official layout. Each frame's values say which frame it is."""

import os
import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from probes import InputError
from probes.data.readers.calvin import ANNOTATIONS, _read_annotations
from probes.data.samples import Samples
from tests.control_demos import import_demos

SEGMENTS = [("turn_on_led", 103, 114), ("open_drawer", 122, 131), ("close_drawer", 100, 110)]


def write_data_set(root, segments=SEGMENTS, recordings=((100, 119), (120, 149)), size=8):
    folder = root / "training"
    (folder / ANNOTATIONS).parent.mkdir(parents=True)
    np.save(folder / "ep_start_end_ids.npy", recordings)
    for step in (step for first, last in recordings for step in range(first, last + 1)):
        np.savez_compressed(
            folder / f"episode_{step:07d}.npz",
            rel_actions=[step / 1000, 0, 0, 0, 0, 0, -1],
            robot_obs=np.full(15, step),
            rgb_static=np.full((size, size, 3), step % 256, np.uint8),
            rgb_gripper=np.full((4, 4, 3), (step + 1) % 256, np.uint8),
        )
    annotate(folder, segments)
    return folder


def annotate(folder, segments, **more):
    labels = [label for label, _, _ in segments]
    spans = [(np.int64(first), last) for _, first, last in segments]
    language = {"ann": labels, "task": labels, "emb": np.zeros((len(labels), 1, 4), np.float32)}
    np.save(folder / ANNOTATIONS, {"language": language, "info": {"indx": spans, **more}})


def demos_in(path, experiment="calvin_abc_d"):
    return import_demos(path, f"experiment={experiment}")


@pytest.mark.parametrize(
    ("experiment", "spans"),
    [
        ("calvin_abc_d", [(103, 114), (122, 131), (100, 110)]),
        ("calvin_d_d", [(100, 119), (120, 141), (100, 119)]),  # Widened, within their recordings.
    ],
)
def test_each_segment_is_a_demo_of_its_subtask(tmp_path, experiment, spans):
    write_data_set(tmp_path)
    store = demos_in(tmp_path, experiment)
    steps = np.concatenate([np.arange(first, last + 1) for first, last in spans])
    np.testing.assert_allclose(store.column("actions")[:, 0], steps / 1000, rtol=1e-6)
    np.testing.assert_array_equal(store.column("camera_static")[:, 0, 0, 0], steps)
    np.testing.assert_array_equal(store.column("camera_gripper")[:, 0, 0, 0], steps + 1)
    samples = Samples(store, store.demos, chunk=10, padding=0)
    assert samples.task_table == ["close_drawer", "open_drawer", "turn_on_led"]
    assert len(samples) == sum(last - first - 8 for first, last in spans)
    assert samples.tasks(np.array([0, -1])).tolist() == [2, 0]


@pytest.mark.sims
def test_the_papers_samples_and_action_statistics(tmp_path):
    write_data_set(tmp_path)
    store = import_demos(tmp_path, "experiment=calvin_abc_d", "data.scaling_frames=25")
    samples = Samples(store, store.demos, chunk=10, padding=-1)
    assert len(samples) == sum(last - first - 9 for _, first, last in SEGMENTS)
    np.testing.assert_allclose(samples.all_actions()[:, 0], np.arange(100, 125) / 1000, rtol=1e-6)


def test_a_frame_that_is_edited_in_place_is_imported_again(tmp_path):
    frame = write_data_set(tmp_path) / "episode_0000103.npz"
    assert demos_in(tmp_path).column("proprioception")[0, 0] == 103
    np.savez_compressed(frame, **{**np.load(frame), "robot_obs": np.full(15, 104)})
    assert demos_in(tmp_path).column("proprioception")[0, 0] == 104


@pytest.mark.sims
def test_memory_stays_flat_at_ten_times_the_data(tmp_path):
    def peak(count):
        segments = [("open_drawer", 16 * i, 16 * i + 15) for i in range(count)]
        folder = write_data_set(tmp_path / str(count), segments, [(0, 16 * count)], size=200)
        tracemalloc.start()
        try:
            assert len(demos_in(folder).demos) == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)  # Whatever is imported on first use.
    # The whole process is traced, so an allocation that is made only once can fall in one import.
    assert min(peak(30), peak(31)) < 1.1 * peak(3)


class Calls:
    def __init__(self, *reduced):
        self.reduced = reduced

    def __reduce__(self):
        return self.reduced


def test_nothing_in_a_file_is_run(tmp_path):
    folder, mark = write_data_set(tmp_path), tmp_path / "ran"
    annotate(folder, SEGMENTS, episodes=Calls(os.mkdir, (str(mark),)))
    with pytest.raises(InputError, match=r"asks for posix\.mkdir"):
        demos_in(folder)
    scalar = np.int64(1).__reduce__()[0]  # It would take these bytes for a pointer.
    annotate(folder, SEGMENTS, episodes=Calls(scalar, (np.dtype(object), b"\1" * 8)))
    with pytest.raises(InputError, match="arrays of type"):
        demos_in(folder)
    annotate(folder, SEGMENTS)
    np.savez(
        folder / "episode_0000103.npz",
        **dict.fromkeys(
            ["rel_actions", "robot_obs", "rgb_static", "rgb_gripper"],
            np.array(Calls(os.mkdir, (str(mark),))),
        ),
    )
    with pytest.raises(InputError, match=r"episode_0000103\.npz"):
        demos_in(folder)
    assert not mark.exists()


@pytest.mark.parametrize("protocol", [3, 4])
def test_annotations_read_alike_as_arrays_and_from_older_numpy(tmp_path, protocol):
    labels, *spans = map(np.array, zip(*SEGMENTS, strict=True))
    content = {"language": {"task": labels}, "info": {"indx": np.array(spans, ">i4").T}}
    data = pickle.dumps(np.array(content), protocol)
    if protocol == 3:
        data = data.replace(b"numpy._core", b"numpy.core")
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "|O", "fortran_order": False, "shape": ()}
        )
        file.write(data)
    assert _read_annotations(tmp_path / "a.npy") == SEGMENTS


@settings(max_examples=150)
@given(st.data())
def test_damaged_annotations_are_read_or_refused(tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("damaged")
    (folder / ANNOTATIONS).parent.mkdir()
    annotate(folder, SEGMENTS)
    content = bytearray((folder / ANNOTATIONS).read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    (folder / ANNOTATIONS).write_bytes(content)
    try:
        result = len(_read_annotations(folder / ANNOTATIONS))
    except InputError as error:
        result = str(error)
    assert result == 3 or "auto_lang_ann.npy" in result


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: (f / "episode_0000125.npz").unlink(), r"episode_0000125\.npz is missing"),
        (lambda f: os.truncate(f / "episode_0000125.npz", 90), "cut short"),
        (lambda f: annotate(f, [("dance", 100, 110)]), "segment 0 .*'dance'"),
        (lambda f: annotate(f, [("open_drawer", 115, 125)]), "segment 0 .*ep_start_end_ids"),
        (lambda f: annotate(f, []), "labels nothing"),
    ],
)
def test_a_damaged_data_set_is_refused(tmp_path, spoil, message):
    spoil(write_data_set(tmp_path))
    with pytest.raises(InputError, match=message):
        demos_in(tmp_path)


def test_data_from_the_test_scene_cannot_pass_for_abc(tmp_path):
    folder = write_data_set(tmp_path / "task_ABCD_D")
    with pytest.raises(InputError, match="choose calvin_abcd_d"):
        demos_in(folder.parent)
    with pytest.raises(InputError, match=r"validation .*test scene"):
        demos_in(folder.rename(folder.with_name("validation")), "calvin_abcd_d")


def test_a_demo_has_the_sentence_of_its_subtask(tmp_path):
    write_data_set(tmp_path)
    store = demos_in(tmp_path)
    assert store.sentence_of(store.demos[1]) == "pull the handle to open the drawer"
