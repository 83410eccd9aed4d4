import json
import shutil

import pytest

from probes import InputError, summarize
from tests.helpers import SAMPLES, read_lines


@pytest.fixture
def training(tmp_path):
    """Checkpoints at steps 1 and 2, each on two episodes."""
    return shutil.copytree(SAMPLES / "format_1" / "training", tmp_path / "training")


def rewrite(run, change):
    rows = change(read_lines(run / "episodes.jsonl"))
    (run / "episodes.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def set_scores(training, *scores):
    """A run that is given fewer scores than it has episodes loses the others."""
    for run, values in zip(sorted((training / "runs").iterdir()), scores, strict=True):
        rewrite(
            run,
            lambda rows, values=values: [
                {**r, "score": v} for r, v in zip(rows, values, strict=False)
            ],
        )


def steps(summary):
    return [summary[name] and summary[name]["step"] for name in ("final", "best")]


def test_best_is_the_highest_and_a_tie_goes_to_the_later(training):
    set_scores(training, [1, 1], [1, 0])
    summary = summarize(training)
    assert steps(summary) == [2, 1]
    assert (summary["final"]["score"], summary["best"]["score"]) == (0.5, 1)
    set_scores(training, [0, 1], [1, 0])
    assert steps(summarize(training)) == [2, 2]


def test_no_headline_rests_on_a_partial_run(training, cli):
    set_scores(training, [1], [1, 0])
    assert steps(summarize(training)) == [2, None]
    set_scores(training, [1], [1])
    assert steps(summarize(training)) == [None, None]
    shutil.rmtree(training / "runs" / "step_0000001")
    summary = summarize(training)
    assert (summary["checkpoints"][0]["pending"], summary["unstarted_steps"]) == (1, [1])
    assert "INCOMPLETE" in cli("summary", training).out


def test_an_error_stays_in_the_denominator(training, cli):
    run = training / "runs" / "step_0000002"
    rewrite(
        run, lambda rows: [{**rows[0], "score": 1}, {**rows[1], "score": 0, "status": "timeout"}]
    )
    summary = summarize(run)
    assert (summary["score"], summary["episodes"], summary["errors"]) == (0.5, 2, 1)
    printed = cli("summary", run).out
    assert all(fact in printed for fact in ("50.0%", "9.5", "90.5", "1 timeout"))


def test_a_run_without_outcomes_has_no_score(training):
    (training / "runs" / "step_0000002" / "episodes.jsonl").unlink()
    summary = summarize(training / "runs" / "step_0000002")
    assert (summary["score"], summary["interval"], summary["pending"]) == (None, None, 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"episode": 0}, "already has an outcome"),
        ({"episode": 2}, "not in the plan"),
        ({"condition": "fresh"}, "not in the plan"),
        ({"score": 2}, "over the top of 1"),
        ({"score": None}, "score is None"),
        ({"status": "fine"}, "status is 'fine'"),
    ],
)
def test_an_outcome_that_cannot_be_right_is_refused_by_line(training, change, message):
    run = training / "runs" / "step_0000002"
    rewrite(run, lambda rows: [rows[0], {**rows[1], **change}])
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        summarize(run)


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ('"checkpoint_sha256": "', '"checkpoint_sha256": "0', "checkpoint_sha256"),
        ('"horizon": 4', '"horizon": 5', "horizon"),
        ('"split": "test"', '"split": "train"', "plan.split"),
        ('"backend": "egl"', '"backend": "osmesa"', "renderer.backend"),
    ],
)
def test_a_run_from_elsewhere_is_not_taken_for_a_checkpoints(training, old, new, named):
    record = training / "runs" / "step_0000002" / "run.json"
    record.write_text(record.read_text().replace(old, new))
    with pytest.raises(InputError, match=f"step_0000002 does not belong .*{named}"):
        summarize(training)
