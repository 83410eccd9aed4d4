import json
import shutil

import numpy as np
import pytest

from probes import Reply
from tests.helpers import SHORT, Scripted, run_short, tampered_python

NUDGE = """
    from metaworld.sawyer_xyz_env import SawyerXYZEnv
    move = SawyerXYZEnv.set_xyz_action
    def nudged(env, action):
        move(env, action)
        if env.curr_path_length == 6:  # During the seventh step.
            env.data.qpos[1] += 1e-9
    SawyerXYZEnv.set_xyz_action = nudged
"""


def evaluate(cli, folder, checkpoint, *overrides):
    given = [
        f"checkpoint={checkpoint}",
        *SHORT,
        "benchmark.horizon=24",
        "exact=true",
        "traces=true",
    ]
    assert cli("eval", *given, *overrides, f"output={folder}").status == 0
    return folder


def test_exact_runs_do_not_differ_and_a_nudge_of_1e_9_is_found_at_its_step(
    tmp_path, cli, checkpoint
):
    first, second = (evaluate(cli, tmp_path / str(n), checkpoint, f"workers={n}") for n in (1, 2))
    found = cli("diverge", first, second, "--json").json
    assert (found["identical"], found["compared"], found["differences"], found["notes"]) == (
        True,
        3,
        [],
        [],
    )

    python = f"benchmark.python={tampered_python(tmp_path, NUDGE)}"
    found = cli(
        "diverge", first, evaluate(cli, tmp_path / "nudged", checkpoint, python), "--json"
    ).json
    assert [row["state"] for row in found["episodes"]] == [7, 7, 7]
    assert all(found["first"][kind] in (None, 8, 16) for kind in ("pixels", "actions"))


def test_each_kind_of_difference_is_found_at_its_own_step(tmp_path, cli):
    def swerve(request, _):
        if request.step == 4:
            return Reply(np.array([[0, 0, 0, 0]] + [[1, 1, 1, 0]] * 3))
        return Reply(give_up=True) if request.step == 12 else None

    for name, on_request in (("still", None), ("swerves", swerve)):
        policy = Scripted(on_request, cameras=None)
        run_short(tmp_path / name, policy, "traces=true", "episodes=1", "benchmark.horizon=16")
    record = json.loads((tmp_path / "swerves" / "run.json").read_text())
    record["environment"]["hardware"]["cpu"] = "Another CPU"
    (tmp_path / "swerves" / "run.json").write_text(json.dumps(record))
    found = cli("diverge", tmp_path / "still", tmp_path / "swerves", "--json").json
    assert found["first"] == {"actions": 5, "state": 6, "pixels": 8, "outcome": 12}
    assert [(d["setting"], d["second"]) for d in found["differences"]] == [
        ("hardware.cpu", "Another CPU")
    ]
    assert (
        "Earliest: state at step 6" in cli("diverge", tmp_path / "still", tmp_path / "swerves").out
    )


@pytest.mark.parametrize(
    ("overrides", "message"),
    [([], "traces=true"), (["traces=true", "condition=fresh"], "drawn differently")],
)
def test_runs_that_cannot_be_compared_are_refused(tmp_path, cli, overrides, message):
    run_short(tmp_path / "a", Scripted(), "traces=true", "episodes=1")
    run_short(tmp_path / "b", Scripted(), *overrides, "episodes=1")
    assert message in cli("diverge", tmp_path / "a", tmp_path / "b").refusal
    shutil.rmtree(tmp_path / "b")
    assert "not a run folder" in cli("diverge", tmp_path / "a", tmp_path / "b").refusal
