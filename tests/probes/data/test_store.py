import os
import pickle

import numpy as np
import pytest

from envs import find_benchmark
from probes import InputError
from probes.data import store as store_module
from probes.data.samples import Samples, choose_demos
from probes.data.store import Demo, DemoStore, StoreWriter

PROTOCOL = find_benchmark("toy").protocol


def add(writer, task, episode, steps, first_action=0):
    """A demo whose actions count up, with a frame at every second step."""
    at = np.arange(0, steps, 2)
    writer.add(
        Demo(
            task=task,
            episode=episode,
            task_key=f"do {task}",
            start_hash=None,
            steps=steps,
            frames=len(at),
        ),
        {
            "actions": np.repeat(first_action + np.arange(steps)[:, None], 4, axis=1),
            "frame_steps": at,
            "proprioception": np.zeros((len(at), 4)),
            "camera_top": np.full((len(at), 32, 32, 3), episode),
        },
    )


@pytest.fixture
def writer(tmp_path):
    writer = StoreWriter(tmp_path, PROTOCOL, {"kind": "test"}, {})
    add(writer, "b", 0, steps=3, first_action=200)
    add(writer, "a", 2, steps=4, first_action=100)
    add(writer, "a", 0, steps=0)
    add(writer, "a", 1, steps=5)
    return writer


@pytest.mark.parametrize(
    ("padding", "chunks"),
    [
        (None, [[0, 1, 2], [2, 3, 4], [4, 4, 4], [200, 201, 202], [202, 202, 202]]),
        (0, [[0, 1, 2], [2, 3, 4], [200, 201, 202]]),
    ],
)
def test_chunks_follow_their_frame_and_never_enter_the_next_demo(tmp_path, writer, padding, chunks):
    store = DemoStore(tmp_path)
    samples = Samples(store, choose_demos(store, ["a", "b"], per_task=1), chunk=3, padding=padding)
    every = np.arange(len(samples))
    assert samples.actions(every)[..., 0].tolist() == chunks
    assert [samples.task_table[i] for i in samples.tasks(every)] == [
        "do a" if c[0] < 200 else "do b" for c in chunks
    ]
    assert samples.images(every, "top")[:, 0, 0, 0].tolist() == [int(c[0] < 200) for c in chunks]
    assert samples.all_actions()[:, 0].tolist() == [0, 1, 2, 3, 4, 200, 201, 202]


def test_an_open_store_is_untouched_by_later_writes_and_pickles_without_its_data(tmp_path, writer):
    store = DemoStore(tmp_path)
    frames = np.array(store.column("camera_top"))
    add(writer, "a", 3, steps=9)
    pickled = pickle.dumps(store)
    assert len(pickled) < frames[0].nbytes
    np.testing.assert_array_equal(pickle.loads(pickled).column("camera_top"), frames)


def test_a_demo_that_did_not_fit_on_the_disk_leaves_no_trace(tmp_path, writer, monkeypatch):
    def full(*_):
        raise OSError("full")

    with monkeypatch.context() as patch:
        patch.setattr(store_module, "append_row", full)
        with pytest.raises(OSError, match="full"):
            add(writer, "a", 3, steps=9, first_action=900)
    add(writer, "a", 3, steps=2, first_action=300)
    assert DemoStore(tmp_path).column("actions")[-3:, 0].tolist() == [4, 300, 301]


def test_a_column_cut_short_is_refused(tmp_path, writer):
    os.truncate(tmp_path / "actions.bin", 20)
    with pytest.raises(InputError, match=r"actions\.bin is cut short"):
        DemoStore(tmp_path)


def test_a_journal_that_lost_or_moved_a_line_cannot_shift_the_other_demos(tmp_path, writer):
    lines = (tmp_path / "demos.jsonl").read_text().splitlines(keepends=True)
    (tmp_path / "demos.jsonl").write_text("".join(reversed(lines[1:])))
    store = DemoStore(tmp_path)
    samples = Samples(store, choose_demos(store, ["a"], None), chunk=1, padding=0)
    assert samples.all_actions()[:, 0].tolist() == [0, 1, 2, 3, 4, 100, 101, 102, 103]
