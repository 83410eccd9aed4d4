import numpy as np
import pytest

from probes import Reply
from probes.records.actions import FILE, ActionWriter, read_actions
from tests.helpers import Scripted, outcomes, run_short


def test_a_run_keeps_the_actions_that_it_executed(tmp_path):
    run_short(tmp_path, Scripted(lambda request, _: Reply(np.full((5, 4), request.step / 100))))
    actions = read_actions(tmp_path, ["touch_red"])
    assert list(actions) == [(row["task"], row["episode"]) for row in outcomes(tmp_path)]
    # The last chunk is cut off by the horizon of 12.
    expected = np.float32([0] * 5 + [0.05] * 5 + [0.1] * 2)
    assert all(np.array_equal(rows[:, 0], expected) for rows in actions.values())


@pytest.mark.parametrize("cut", [1, 20, 40])
def test_an_entry_that_a_kill_cut_short_is_dropped_and_a_repeat_replaces_the_first(tmp_path, cut):
    writer = ActionWriter(tmp_path, ["a", "b"])
    for task in "ab":
        writer.add(task, 7, np.zeros((2, 4), np.float32))
    (tmp_path / FILE).write_bytes((tmp_path / FILE).read_bytes()[:-cut])
    assert list(read_actions(tmp_path, ["a", "b"])) == [("a", 7)]
    ActionWriter(tmp_path, ["a", "b"]).add("a", 7, np.ones((3, 4), np.float32))
    assert read_actions(tmp_path, ["a", "b"])["a", 7].tolist() == [[1] * 4] * 3


def test_the_stored_bytes_keep_their_meaning(tmp_path):
    entry = "01000000 07000000 01000000 0200 0000803f 000000c0"
    (tmp_path / "actions.bin").write_bytes(bytes.fromhex(entry))
    ((key, actions),) = read_actions(tmp_path, ["first", "second"]).items()
    assert (key, actions.tolist()) == (("second", 7), [[1, -2]])
