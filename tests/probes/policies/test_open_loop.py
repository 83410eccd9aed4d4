import numpy as np
import pytest

from probes.data.store import ACTIONS, DemoStore
from probes.records.actions import read_actions

TOY = ["benchmark=toy", "tasks=[0]", "workers=1"]


def collect(cli, folder, *settings):
    assert cli("collect", *TOY, "data.demos=1", *settings, f"output={folder}").status == 0
    return DemoStore(folder)


@pytest.mark.parametrize("from_store", [False, True])
def test_it_replays_the_first_training_demo_and_solves_that_start(cli, tmp_path, from_store):
    demo = collect(cli, tmp_path / "demos").column(ACTIONS)
    source = [f"policy.data.path={tmp_path / 'demos'}"] * from_store
    given = [*TOY, "policy=open_loop", *source, "split=train", "episodes=6"]
    result = cli("eval", *given, f"output={tmp_path / 'run'}", "--json").json
    assert 0 < result["score"] < 1
    assert result["time"]["rendering"] == 0
    actions = read_actions(tmp_path / "run", ["touch_red"])
    assert np.array_equal(actions["touch_red", 0], demo)
    assert all(np.array_equal(rows[: len(demo)], demo[: len(rows)]) for rows in actions.values())


def test_it_refuses_what_it_cannot_replay(cli, tmp_path):
    collect(cli, tmp_path / "demos", "data.disturbance=0.1")
    given = ["eval", "policy=open_loop", f"output={tmp_path / 'run'}"]
    assert "disturbed" in cli(*given, *TOY, f"policy.data.path={tmp_path / 'demos'}").refusal
    assert "policy.data.demos" in cli(*given, *TOY, "policy.data.demos=3").refusal
    assert "subtasks" in cli(*given, "benchmark=calvin_d_d").refusal
