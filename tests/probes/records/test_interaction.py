import base64
import io
import json

import numpy as np
import pytest
from PIL import Image

from probes import Reply
from probes.records.effort import total_usage
from tests.helpers import SAMPLES, Scripted, outcomes, run_short


def scribbler(frames):
    """It acts on what it sees, and then writes into the frame, as a policy may."""

    def answer(request, number):
        frames.append((frame := request.observation.images["top"]).copy())
        actions = np.full((5, 4), frame.mean() / 255)
        frame[:] = 0
        if (number, request.step) == (1, 5):
            raise ValueError("lost")
        return Reply(actions, note=f"at {request.step}")

    return Scripted(answer, cameras=None)


def test_recording_changes_no_outcome_and_exports_what_was_seen_and_done(tmp_path, cli):
    run_short(tmp_path / "plain", scribbler([]))
    run_short(tmp_path / "run", scribbler(frames := []), "interactions=true")
    assert outcomes(tmp_path / "run") == outcomes(tmp_path / "plain")
    assert cli("export", tmp_path / "run", "--output", tmp_path / "all.json").status == 0
    episodes = json.loads((tmp_path / "all.json").read_text())["episodes"]
    done = [[(turn["note"], len(turn["actions"])) for turn in row["turns"]] for row in episodes]
    assert done[:2] == [[("at 0", 5), ("at 5", 5), ("at 10", 2)], [("at 0", 5), (None, 0)]]
    assert [(row["status"], row["decisions"]) for row in episodes[:2]] == [
        ("ok", 3),
        ("policy_error", None),
    ]
    files = [base64.b64decode(turn["images"]["top"]) for row in episodes for turn in row["turns"]]
    np.testing.assert_array_equal([np.array(Image.open(io.BytesIO(f))) for f in files], frames)


def test_an_export_says_what_was_not_recorded_and_overwrites_no_run(tmp_path, cli):
    run = SAMPLES / "format_1" / "run"
    assert (
        "interactions=true" in cli("export", run, "--output", tmp_path / "all.json", "--json").out
    )
    assert "within the run" in cli("export", run, "--output", run / "run.json").refusal
    assert "not a run folder" in cli("export", tmp_path, "--output", tmp_path / "x.json").refusal


@pytest.mark.parametrize(
    ("reports", "total"),
    [
        ([{"a": {"n": 1}}, {"b": {"n": 2}}, {}], {"a": {"n": 1}, "b": {"n": 2}}),
        ([{"a": {"n": 1, "k": 1}}, {"a": {"n": 2}}], {"a": {"n": 3, "k": None}}),
    ],
)
def test_usage_with_an_unknown_part_is_unknown(reports, total):
    assert total_usage(reports) == total
