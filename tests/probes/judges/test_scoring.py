import csv
import json
import re
import subprocess
import sys

import numpy as np
import pytest

from tests.helpers import SAMPLES
from tests.judging import openai_reply, provider, write_store


def row(dataset, item, truth, predicted, model="a", **fields):
    """As robot-eval-bench writes one, with a stale `correct`."""
    kind = item.partition("#")[2] or None
    return {
        "dataset": dataset,
        "model": model,
        "model_label": model.upper(),
        "approach": "video",
        "episode_id": f"{dataset}:{item}",
        "ground_truth": truth,
        "failure_mode": kind,
        "source": "synthetic" if kind else "demo",
        "predicted": predicted,
        "correct": True,
        "confidence": 0.8,
        "latency_s": 2.0,
        "excluded": False,
        **fields,
    }


ROWS = [
    row("x", "ep0", True, True),
    row("x", "ep0#truncate", False, True),
    row("x", "ep1", True, False),
    row("x", "ep1#reverse", False, None),
    row("x", "ep2", True, False, excluded=True),
    row("x", "ep3", None, False),
    row("y", "ep0", True, True),
    row("y", "ep1#truncate", False, False),
]


@pytest.fixture
def score(tmp_path, cli):
    def run(rows, *flags, command="score"):
        (path := tmp_path / "episodes.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return cli("judge", command, path, "--json", *flags)

    return run


def test_robot_eval_benchs_rows_are_scored_as_it_defines(score):
    result = score(ROWS).json
    (judge,) = result["judges"]
    assert (judge["model"], judge["approach"], judge["items"]) == ("a", "video", 6)
    assert (judge["accuracy"], judge["abstentions"]) == ((1 / 4 + 1) / 2, 1)
    kinds = {k["kind"]: (k["items"], k["rate"]) for k in judge["false_success"]["kinds"]}
    assert kinds == {"reverse": (1, 0), "truncate": (2, 0.5)}
    assert judge["false_failure"]["rate"] == pytest.approx(1 / 3)
    calibration = judge["calibration"]
    assert (calibration["error"], calibration["brier"]) == pytest.approx((0.2, 0.28))
    assert (judge["cost"], judge["cost_unknown"]) == (None, "tokens were not logged")
    assert [(b["accuracy"], b["reason"]) for b in result["baselines"]] == [
        (0.5, None),
        (None, "no clip lengths"),
    ]


def test_cost_is_averaged_by_data_set_with_abstentions_and_falls_back_on_dollars(score, tmp_path):
    tokens = {"input_tokens": 1000, "output_tokens": 100}
    rows = [{**r, **(tokens if r["dataset"] == "x" else {"cost_usd": 0.01})} for r in ROWS]
    assert score(rows).json["judges"][0]["cost"] is None
    (prices := tmp_path / "prices.csv").write_text("model,input,output\na,2,10\n")
    result = score(rows, "--prices", prices, "--plot", tmp_path / "plot.svg").json
    assert result["judges"][0]["cost"] == pytest.approx((0.003 + 0.01) / 2)
    assert "US dollars" in (tmp_path / "plot.svg").read_text()


def test_two_judges_are_compared_on_shared_items_a_pair_at_a_time(score):
    items = [(f"ep{i}{kind}", not kind) for i in range(6) for kind in ("", "#truncate")]
    rows = [row("x", *item, item[1], model="good") for item in items]
    rows += [row("x", *item, not item[1], model="bad") for item in items[:10]]
    pair = score(rows, "--compare", "bad", "good:video").json["comparison"]
    assert (pair["items"], pair["difference"]) == (10, pytest.approx(1))
    assert pair["p"] == 2 / 2**5  # Five pairs, and not ten items.
    assert pair["interval"][0] == 0
    assert "'video'" in score(rows, "--compare", "bad", "video").refusal


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (ROWS[0], "record 9: a:video .*x:ep0"),
        (row("x", "ep0", False, True, model="b"), "record 9: x:ep0 .*label"),
        (row("X", "ep9", True, True), "dataset .*'x' and 'X'"),
        (row("x", "ep9", True, "maybe"), "predicted is 'maybe'"),
        (row("x", "ep9", True, True, confidence=80), "confidence is '80'"),
    ],
)
def test_rows_that_could_be_misread_are_refused(score, change, message):
    assert re.search(message, score([*ROWS, change]).refusal)


def test_the_terminal_and_the_report_show_the_same_figures(tmp_path, cli):
    labelled = SAMPLES / "format_1" / "set"
    assert cli("report", labelled, "--output", tmp_path / "report.html").status == 0
    (judge,) = cli("judge", "score", labelled, "--json").json["judges"]
    facts = ["m (keyframes)", "50.0", f"{100 * judge['interval'][1]:.1f}", "0.0012", "truncate"]
    for shown in (cli("judge", "score", labelled).out, (tmp_path / "report.html").read_text()):
        assert [fact for fact in facts if fact not in shown] == []


def test_scoring_imports_no_heavy_library():
    program = (
        "import sys; from probes.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    )
    command = [sys.executable, "-c", program, "judge", "score", SAMPLES / "format_1" / "set"]
    printed = subprocess.check_output(command, text=True).split()
    assert "probes.judges.scoring" in printed
    assert not {"torch", "mujoco", "hydra"} & set(printed)


def test_a_set_of_the_first_format_is_scored(cli):
    for path in ("", "set.json"):
        (judge,) = cli("judge", "score", SAMPLES / "format_1" / "set" / path, "--json").json[
            "judges"
        ]
        assert (judge["items"], judge["accuracy"], judge["pending"]) == (4, 0.5, 0)
        assert judge["cost"] == pytest.approx(0.0012)


@pytest.mark.sims
def test_a_rate_is_corrected_by_labels_filled_in_from_the_top(tmp_path, cli):
    folder = tmp_path / "set"
    cli("judge", "build", write_store(tmp_path / "robot", 20), "--all", "--output", folder)
    with provider([openai_reply('{"success": false}')] * 4) as server:
        cli("judge", "run", folder, "--model=m", f"--api-base={server.url}")
    assert "to_label.csv" in cli("judge", "rate", folder).refusal
    rows = list(csv.reader((folder / "to_label.csv").read_text().splitlines()))

    def rate(labelled):
        filled = [
            [r[0], "failure" if i in labelled else "", *r[2:]] for i, r in enumerate(rows[1:])
        ]
        with (tmp_path / "labels.csv").open("w", newline="") as stream:
            csv.writer(stream).writerows([rows[0], *filled])
        return cli("judge", "rate", folder, "--labels", tmp_path / "labels.csv", "--json").json

    result = rate(range(10))
    (only,) = result["rates"]
    assert (only["raw"]["score"], only["corrected"]["score"], only["labelled"]) == (0.8, 0, 10)
    assert "80.0%" in cli("judge", "rate", folder, "--labels", tmp_path / "labels.csv").out
    assert not any("random sample" in note for note in result["notes"])
    assert "random sample" in rate(range(5, 15))["notes"][-1]


@pytest.mark.sims
def test_a_rate_accounts_for_skipped_and_unjudged_episodes(tmp_path, cli):
    robot = write_store(tmp_path / "robot", 10, frames=lambda index: 1 if index < 2 else 5)
    cli("judge", "build", robot, "--all", "--output", folder := tmp_path / "set")
    with provider([(400, "Bad.", {})] * 3) as server:
        cli("judge", "run", folder, "--model=m", f"--api-base={server.url}")
    items = [
        f"{line.partition(',')[0]},yes"
        for line in (folder / "to_label.csv").read_text().splitlines()[1:]
    ]
    (labels := tmp_path / "labels.csv").write_text("\n".join(["item,label", *items]))
    result = cli("judge", "rate", folder, "--labels", labels, "--json").json
    (only,) = result["rates"]
    assert (result["complete"], only["pending"], only["raw"]["score"]) == (False, 3, 1)
    assert only["bounds"] == pytest.approx([0.8 * only["corrected"]["interval"][0], 1])
    labels.write_text(labels.read_text().replace("yes", "exclude", 1))
    (only,) = cli("judge", "rate", folder, "--labels", labels, "--json").json["rates"]
    assert (only["items"], only["skipped"]) == (7, 3)


def test_a_balanced_set_gives_no_rate(score, cli):
    assert "--all" in score(ROWS, command="rate").refusal
    assert "--all" in cli("judge", "rate", SAMPLES / "format_1" / "set").refusal


def test_a_sample_of_known_labels_corrects_a_file_of_verdicts(score):
    rng = np.random.default_rng(0)
    truth = rng.random(2000) < 0.4
    said = truth | (rng.random(2000) < 0.3)
    rows = [
        row("x", f"ep{i}", bool(t), bool(s))
        for i, (t, s) in enumerate(zip(truth, said, strict=True))
    ]
    (result,) = score(rows, "--sample=200", command="rate").json["rates"]
    low, high = result["corrected"]["interval"]
    assert low < 0.4 < high < result["raw"]["interval"][0]
    assert high - low < np.ptp(result["labels_alone"]["interval"])
