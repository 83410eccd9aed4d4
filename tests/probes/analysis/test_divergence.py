import json
import shutil

import numpy as np
import pytest

from probes import Reply
from tests.helpers import SHORT, Scripted, run_short, tampered_python

# Runs in the worker. It moves the hand by a nanometre during each episode's seventh step.
NUDGE = """
    import numpy as np
    clip, moves = np.clip, []
    def nudged(values, low, high):
        is_the_hand = isinstance(low, tuple)
        moves.extend([values] if is_the_hand else [])
        return clip(values, low, high) + 1e-9 * (is_the_hand and len(moves) % 24 == 7)
    np.clip = nudged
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
    result = cli("diverge", first, second, "--json").json
    assert (result["identical"], result["compared"], result["differences"], result["notes"]) == (
        True,
        3,
        [],
        [],
    )

    python = f"benchmark.python={tampered_python(tmp_path, NUDGE)}"
    result = cli(
        "diverge", first, evaluate(cli, tmp_path / "nudged", checkpoint, python), "--json"
    ).json
    assert [row["state"] for row in result["episodes"]] == [7, 7, 7]
    assert all(result["first"][kind] in (None, 8, 12, 16, 20) for kind in ("pixels", "actions"))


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
    result = cli("diverge", tmp_path / "still", tmp_path / "swerves", "--json").json
    assert result["first"] == {"actions": 5, "state": 6, "pixels": 8, "outcome": 12}
    assert [(d["setting"], d["second"]) for d in result["differences"]] == [
        ("hardware.cpu", "Another CPU")
    ]
    assert "state at step 6" in cli("diverge", tmp_path / "still", tmp_path / "swerves").out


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
