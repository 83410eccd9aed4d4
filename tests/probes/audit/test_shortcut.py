"""The shortcut ladder, on trainings with chosen scores."""

import csv
import shutil

import pytest

from probes.envs import find_benchmark
from probes.records.sweep import MANIFEST
from probes.rollout.plan import make_plan
from tests.helpers import SAMPLES, mentions
from tests.reporting import conclusions, edit_json, row_of, said, wins, write_expert, write_training

HOPELESS = wins(0)


def shortcut(card):
    return conclusions(card)["shortcut"]


@pytest.mark.parametrize(
    ("first", "final", "flags", "conclusion"),
    [
        (0, 97, [], "flagged"),
        (97, 0, [], "flagged"),
        (0, 96, [], "flagged"),  # p = 0.024, and two checkpoints share the level.
        (0, 95, [], "inconclusive"),
        (0, 96, ["--alpha=0.04"], "inconclusive"),
        (85, 0, [], "inconclusive"),
        (84, 84, [], "cleared"),
        (84, 84, ["--pass-mark=0.7"], "flagged"),
    ],
)
def test_any_checkpoint_flags_and_only_all_clear(card, tmp_path, first, final, flags, conclusion):
    probe = write_training(tmp_path / "probe", wins(first), wins(final))
    result = card(probe, "--reference=100", *flags)
    assert (shortcut(result), conclusions(result)["data_source"]) == (conclusion, "not_tested")


@pytest.mark.parametrize(("successes", "episodes", "reference"), [(91, 100, 98), (14, 15, 100)])
def test_a_score_just_over_the_mark_is_inconclusive(card, tmp_path, successes, episodes, reference):
    probe = write_training(tmp_path / "probe", wins(0, episodes), wins(successes, episodes))
    row = row_of(card(probe, f"--reference={reference}"), "shortcut")
    assert (row["conclusion"], row["verdict"]) == ("inconclusive", "not_tested")
    assert 400 < row["episodes_to_decide"] < 1200
    assert f"{row['episodes_to_decide']:,} episodes" in row["findings"][0]


@pytest.mark.parametrize(
    ("scores", "conclusion"),
    [([1] * 80 + [None] * 20, "inconclusive"), ([0] * 80 + [None] * 20, "cleared")],
)
def test_errors_are_tried_both_ways(card, tmp_path, scores, conclusion):
    result = card(write_training(tmp_path / "probe", HOPELESS, scores), "--reference=100")
    assert shortcut(result) == conclusion
    assert ("20 episodes ended in errors" in said(result, "shortcut")) == (conclusion != "cleared")


def test_a_measured_expert_brings_its_own_uncertainty(card, tmp_path):
    probe = write_training(tmp_path / "probe", HOPELESS, wins(88))
    expert = write_expert(tmp_path / "expert", wins(8, 10))
    assert shortcut(card(probe, "--reference=80")) == "flagged"
    result = card(probe, expert)
    assert shortcut(result) == "inconclusive"
    assert mentions(said(result, "shortcut"), "72.0%", "expert's on 10")


def test_with_no_usable_expert_there_is_no_mark(card, tmp_path):
    probe = write_training(tmp_path / "probe", HOPELESS, wins(100))
    other_horizon = shutil.copytree(SAMPLES / "format_1" / "run", tmp_path / "longer")
    for given in ([], [other_horizon], [write_expert(tmp_path / "failing", HOPELESS)]):
        assert shortcut(card(probe, *given)) == "not_tested"


def test_an_unfinished_seed_keeps_the_others_from_clearing(card, tmp_path):
    write_training(tmp_path / "runs" / "a", HOPELESS, HOPELESS)
    write_training(tmp_path / "runs" / "b", HOPELESS, [0], seed=1)
    result = card(tmp_path / "runs", "--reference=100")
    assert shortcut(result) == "inconclusive"
    assert "b has not finished" in said(result, "shortcut")


@pytest.mark.parametrize(
    ("blind", "no_task", "rung", "lacks"),
    [(100, 100, "Blind", "vision"), (0, 100, "No task", "scene"), (0, 0, "Probe", "language")],
)
def test_the_simplest_rung_that_reaches_the_mark_is_named(
    card, tmp_path, blind, no_task, rung, lacks
):
    models = [(100, {}), (no_task, {"task_code": False}), (blind, {"image": False})]
    for name, (score, model) in zip("abc", models, strict=True):
        folder = tmp_path / "runs" / name
        write_training(folder, HOPELESS, wins(score), benchmark="libero_goal", **model)
    assert mentions(row_of(card(tmp_path / "runs"), "shortcut")["findings"][0], rung, lacks)


def test_a_flag_on_metaworld_does_not_speak_of_language_understanding(card, tmp_path):
    probe = write_training(tmp_path / "probe", HOPELESS, wins(100))
    row = row_of(card(probe, "--reference=100"), "shortcut")
    assert "no instructions of its own" in row["findings"][0]
    assert "language understanding" not in str(row)


def test_a_weak_probe_does_not_clear_what_the_papers_solves(card, tmp_path):
    for benchmark, conclusion in (("libero_goal", "inconclusive"), ("robocasa", "cleared")):
        probe = write_training(tmp_path / benchmark, HOPELESS, wins(10), benchmark=benchmark)
        assert shortcut(card(probe)) == conclusion


@pytest.mark.parametrize(("successes", "conclusion"), [(10, "inconclusive"), (100, "flagged")])
def test_a_probe_can_flag_a_robustness_benchmark_and_never_clears_it(
    card, tmp_path, successes, conclusion
):
    """LIBERO-Plus's unperturbed test has one layout, but its demos have many."""
    trained = {"benchmark": "libero_plus", "layouts": 1}
    probe = write_training(tmp_path / "probe", HOPELESS, wins(successes), **trained)
    assert shortcut(card(probe, "--reference=100")) == conclusion


def test_a_lower_rung_alone_clears_nothing(card, tmp_path):
    blind = write_training(tmp_path / "blind", HOPELESS, HOPELESS, image=False)
    assert shortcut(card(blind, "--reference=100")) == "inconclusive"


@pytest.mark.parametrize(("starts", "is_said"), [(100, True), (5000, False)])
def test_it_says_if_the_benchmark_has_too_few_starts_to_decide(card, tmp_path, starts, is_said):
    folder = write_training(tmp_path / "probe", wins(0), wins(91))
    for path in [*folder.glob("runs/*/run.json"), folder / MANIFEST]:
        limited = f'"test_starts": {starts}'
        path.write_text(path.read_text().replace('"test_starts": null', limited))
    text = said(card(folder, "--reference=98"), "shortcut")
    assert (f"only {starts:,} test starts" in text) == is_said


def test_a_perfect_score_is_not_below_a_perfect_mark(card, tmp_path):
    probe = write_training(tmp_path / "probe", HOPELESS, wins(100))
    assert shortcut(card(probe, "--reference=100", "--pass-mark=1")) == "inconclusive"


@pytest.mark.parametrize(("successes", "can_decide"), [(86, False), (94, True)])
def test_no_episodes_are_promised_to_clear_what_the_paper_flags(
    card, tmp_path, successes, can_decide
):
    probe = write_training(tmp_path / "probe", HOPELESS, wins(successes), benchmark="libero_goal")
    row = row_of(card(probe), "shortcut")
    assert (row["conclusion"], bool(row["episodes_to_decide"])) == ("inconclusive", can_decide)


def test_an_open_loop_run_with_no_outcome_is_no_rung(card, tmp_path):
    run = write_expert(tmp_path / "open_loop", wins(10))
    edit_json(run / "run.json", lambda record: record["method"].update(name="open_loop"))
    (run / "episodes.jsonl").write_text("")
    assert shortcut(card(run, "--reference=100")) == "not_tested"
    probe = write_training(tmp_path / "probe", HOPELESS, HOPELESS)
    assert shortcut(card(probe, "--reference=100")) == "cleared"
    assert shortcut(card(probe, run, "--reference=100")) != "cleared"


def test_a_run_that_is_called_base_hides_nothing_beside_it(card, tmp_path):
    write_expert(tmp_path / "runs" / "base", wins(10))
    write_training(tmp_path / "runs" / "probe", HOPELESS, wins(100))
    assert shortcut(card(tmp_path / "runs", "--reference=100")) == "flagged"


@pytest.mark.parametrize(
    ("suite", "settings", "conclusion"),
    [
        ("libero_spatial", {}, "flagged"),
        ("libero_spatial", {"horizon": 600}, "not_tested"),
        ("libero_spatial", {"protocol": "lerobot"}, "not_tested"),
        ("libero_goal", {"protocol": "lerobot"}, "flagged"),  # It has the official horizon there.
    ],
)
def test_a_published_score_is_no_reference_under_another_horizon(
    card, tmp_path, suite, settings, conclusion
):
    overrides = make_plan(find_benchmark(suite).configure(settings), "official").overrides
    probe = write_training(tmp_path / "probe", HOPELESS, wins(100), benchmark=suite)
    for record in probe.glob("runs/*/run.json"):
        edit_json(record, lambda record: record.update(overrides=overrides))
    assert shortcut(card(probe)) == conclusion


def test_the_language_control_is_listed_and_decides_nothing(cli, tmp_path):
    probe = write_training(tmp_path / "probe", HOPELESS, HOPELESS)
    control = write_training(tmp_path / "control", HOPELESS, wins(100), language="bert")
    page = tmp_path / "page.html"
    ran = cli("report", probe, control, "--reference=100", "--output", page, "--json")
    assert shortcut(ran.json["scorecards"][0]) == "cleared"
    assert "Language (a control)" in page.read_text()


def test_a_blind_probe_from_demos_beside_the_test_is_no_rung(card, tmp_path):
    near = write_training(tmp_path / "a", HOPELESS, wins(100), condition="jittered", image=False)
    assert shortcut(card(near, "--reference=100")) == "not_tested"


def test_demos_beside_the_test_are_no_rung_before_their_first_checkpoint(card, tmp_path):
    probe = write_training(tmp_path / "probe", HOPELESS, HOPELESS)
    near = write_training(tmp_path / "near", HOPELESS, HOPELESS, condition="jittered")
    (near / MANIFEST).unlink()
    assert shortcut(card(probe, near, "--reference=100")) == "cleared"


def test_a_final_checkpoint_below_the_mark_is_not_shown_as_flagged(report, tmp_path):
    probe = write_training(tmp_path / "probe", wins(97), wins(40))
    report(probe, "--reference=100", "--paper", tmp_path / "paper")
    with (tmp_path / "paper" / "ladder.csv").open() as table:
        rows = [(float(row["Score"]), row["Conclusion"]) for row in csv.DictReader(table)]
    assert rows == [(40, "Cleared"), (97, "Flagged")]
