"""No diagnostic flags or clears on noise. The shortcut ladder has its own file."""

import numpy as np
import pytest

from probes.audit.evidence import Evidence
from probes.audit.scorecard import assess
from probes.records.readers import read_tables
from probes.records.readers.columns import ReadOptions
from probes.records.results import Results
from scripts.simulate_verdicts import ROWS, SIZES, TRUTHS, Simulation
from tests.helpers import mentions, write_results
from tests.reporting import conclusions, edit_json, row_of, said, wins, write_training


def write_conditions(path, official, altered, name="fresh", **columns):
    conditions = ["official"] * len(official) + [name] * len(altered)
    episodes = [*range(len(official)), *range(len(altered))]
    return write_results(
        path, official + altered, condition=conditions, episode=episodes, **columns
    )


@pytest.mark.parametrize("name", ["fresh", "under_way"])
@pytest.mark.parametrize(("official", "episodes"), [(3, 3), (3, 6)])
def test_a_fall_to_nothing_on_a_few_episodes_is_inconclusive(
    card, tmp_path, name, official, episodes
):
    path = write_conditions(tmp_path / "a.csv", wins(official, episodes), [0] * episodes, name)
    row = row_of(card(path), "overfitting")
    assert (row["conclusion"], row["verdict"]) == ("inconclusive", "not_tested")
    assert episodes < row["episodes_to_decide"] < 30


@pytest.mark.parametrize(
    ("official", "fresh", "flags", "conclusion"),
    [
        (90, 50, [], "flagged"),
        (90, 88, [], "inconclusive"),
        (90, 88, ["--tolerance=15"], "cleared"),
        (100, 100, [], "cleared"),
        (50, 90, [], "cleared"),
        (0, 0, [], "not_tested"),
        (1, 1, [], "not_tested"),  # To lose all of that would still be within the tolerance.
    ],
)
def test_a_drop_is_cleared_only_below_the_tolerance(
    card, cli, tmp_path, official, fresh, flags, conclusion
):
    path = write_conditions(tmp_path / "a.csv", wins(official), wins(fresh))
    assert conclusions(card(path, *flags))["overfitting"] == conclusion
    assert cli("overfit", path, *flags, "--json").json["conclusion"] == conclusion


def test_errored_fresh_episodes_do_not_flag_overfitting(card, cli, tmp_path):
    status = ["ok"] * 150 + ["policy_error"] * 50
    path = write_conditions(tmp_path / "a.csv", wins(95), wins(48), status=status)
    result = card(path)
    assert conclusions(result)["overfitting"] == "inconclusive"
    assert "50 episodes ended in errors" in said(result, "overfitting")
    assert not cli("overfit", path, "--json").json["flagged"]


def test_errored_baseline_episodes_do_not_make_a_gain_significant(card, cli, tmp_path):
    status = ["ok"] * 90 + ["timeout"] * 10
    old = write_results(tmp_path / "old.csv", wins(90), status=status)
    new = write_results(tmp_path / "new.csv", wins(100))
    result = card(new, "--baseline", old)
    assert conclusions(result)["significance"] == "inconclusive"
    assert "10 episodes ended in errors" in said(result, "significance")
    compared = cli("compare", old, new, "--json").json
    assert compared["p_exact"] < 0.001
    assert not any(compared[f"significant{test}"] for test in ("", "_exact", "_wald"))


@pytest.mark.parametrize(
    ("baseline", "score", "conclusion"),
    [
        ("97.0", "97.2", "flagged"),
        ("97.0", "98.2", "inconclusive"),
        ("97.0", "99.0", "cleared"),
        ("97", "99", "inconclusive"),
        ("99.4", "100", "flagged"),
        ("70.0±10", "90.0±30", "inconclusive"),
    ],
)
def test_a_claim_is_cleared_only_if_it_must_be_significant(
    card, tmp_path, baseline, score, conclusion
):
    path = write_results(tmp_path / "a.csv", wins(90))
    result = card(path, "--benchmark=libero_goal", "--claim", baseline, score)
    assert conclusions(result)["significance"] == conclusion


def test_a_claim_and_its_episodes_agree(card, tmp_path):
    old, new = (
        write_results(tmp_path / f"{n}.csv", np.reshape(wins(n, 500), (10, 50))) for n in (497, 500)
    )
    claimed = card(new, "--benchmark=libero_goal", "--claim", "99.4", "100")
    assert conclusions(claimed)["significance"] == "flagged"
    assert conclusions(card(new, "--baseline", old))["significance"] == "flagged"


def test_a_claim_can_be_tested_over_seeds(card, tmp_path):
    given = [write_results(tmp_path / "a.csv", wins(90)), "--benchmark=libero_goal", "--seeds=3"]
    for score, conclusion in (("83.9±6.0", "flagged"), ("89.0±1.0", "cleared")):
        assert conclusions(card(*given, "--claim", "79.2±1.0", score))["significance"] == conclusion


@pytest.mark.parametrize(
    ("baseline", "score", "doubt"),
    [("97.0±0.1", "97.4±0.1", "episodes are not tested"), ("97±0.3", "98±0.3", "rounded")],
)
def test_welchs_test_alone_does_not_clear_a_claim(card, tmp_path, baseline, score, doubt):
    given = [write_results(tmp_path / "a.csv", wins(90)), "--benchmark=libero_goal", "--seeds=3"]
    result = card(*given, "--claim", baseline, score)
    assert conclusions(result)["significance"] == "inconclusive"
    assert doubt in said(result, "significance")


def test_a_gain_that_may_be_three_chains_is_not_certain(cli):
    def claim(baseline, score):
        flags = ["--benchmark=calvin_abc_d", "--baseline", baseline, "--score", score, "--json"]
        return [cli("claim", *flags).json[key] for key in ("verdict", "exact_verdict")]

    assert claim("4.985", "5.000") == ["significant", "indeterminate"]
    assert claim("4.000", "4.300") == ["significant", "significant"]


def test_a_spread_beside_a_count_is_not_dropped(cli):
    flags = ["--benchmark=libero_goal", "--baseline=450/500±20", "--score=495/500"]
    assert "±" in cli("claim", *flags).refusal


@pytest.mark.parametrize("flags", [[], ["--unpaired"]])
def test_a_part_of_a_run_shows_no_difference(cli, card, tmp_path, flags):
    """The log is cut after six successes, and so does not say how many episodes it lacks."""
    lines = ["Task: open the drawer"]
    for n in range(1, 7):
        lines += [f"Starting episode {n}...", "Success: True", f"# episodes completed so far: {n}"]
        lines += [f"# successes: {n} (100.0%)", "Task: open the drawer"]
    (log := tmp_path / "EVAL.txt").write_text("\n".join(lines[:-1]) + "\n")
    cli("export", log, "--output", exported := tmp_path / "cut.csv")
    old = write_results(tmp_path / "old.csv", [0] * 6 + wins(44, 44), task="open the drawer")
    for path in (log, exported):
        result = cli("compare", old, path, *flags, "--json").json
        assert (result["significant"], result["undecided"]) == (False, True)
        assert result["bounds"] == pytest.approx([-0.88 if flags else -0.76, 0.12])
        assert "bounds" in cli("compare", old, path, *flags).out
        assert not cli("rank", old, path, *flags, "--json").json["pairs"][0]["significant"]
        assert conclusions(card(path, "--baseline", old))["significance"] == "inconclusive"


@pytest.mark.parametrize(("official", "fresh"), [(100, 100), (90, 10)])
def test_a_part_of_a_run_neither_flags_nor_clears_overfitting(cli, tmp_path, official, fresh):
    path = write_conditions(tmp_path / "a.csv", wins(official), wins(fresh), partial_run=True)
    assert cli("overfit", path, "--json").json["conclusion"] == "inconclusive"


@pytest.mark.parametrize("flags", [[], ["--unpaired"]])
def test_tasks_that_a_run_has_not_begun_count_as_missing(cli, tmp_path, flags):
    status = np.where(np.arange(10) == 0, "ok", "pending")[:, None]
    old = write_results(tmp_path / "old.csv", np.tile(wins(25, 50), (10, 1)))
    new = write_results(tmp_path / "new.csv", np.ones((10, 50), int), status=status)
    result = cli("compare", old, new, *flags, "--json").json
    assert (result["significant"], result["undecided"], result["missing"]) == (False, True, 450)


@pytest.mark.parametrize("successes", [50, 100])
def test_one_finished_task_of_fresh_starts_decides_nothing(cli, tmp_path, successes):
    status = np.where(np.arange(10) == 0, "ok", "pending")[:, None]
    official = np.tile(wins(90, 100), (10, 1))
    official = write_results(tmp_path / "a.csv", official, condition="official")
    scores = np.tile(wins(successes, 100), (10, 1))
    fresh = write_results(tmp_path / "b.csv", scores, condition="fresh", status=status)
    assert cli("overfit", official, fresh, "--json").json["conclusion"] == "inconclusive"


@pytest.mark.parametrize(("score", "conclusion"), [(1, "inconclusive"), (0, "flagged")])
def test_fresh_starts_of_one_task_can_flag_but_not_clear(cli, tmp_path, score, conclusion):
    official = write_results(tmp_path / "a.csv", np.ones((10, 100), int), condition="official")
    fresh = write_results(tmp_path / "b.csv", np.full((1, 100), score), condition="fresh")
    result = cli("overfit", official, fresh, "--json").json
    assert (result["conclusion"], result["episodes_to_decide"]) == (conclusion, None)
    assert "lacks 9 tasks" in " ".join(result["notes"])


def test_a_condition_that_was_left_out_keeps_overfitting_from_being_cleared(tmp_path):
    path = write_conditions(tmp_path / "a.csv", wins(100), wins(100))
    runs = [Results(table) for table in read_tables(path, ReadOptions())]
    for untested, conclusion in (([], "cleared"), (["It needs arm poses."], "inconclusive")):
        evidence = Evidence(None, conditions=[runs], untested={"overfitting": untested})
        row = assess(evidence).scorecard.diagnostics[2]
        assert (row.diagnostic, row.conclusion) == ("overfitting", conclusion)
        assert row.untested == untested


@pytest.mark.parametrize(("flags", "resolution"), [([], "no gain"), (["--reference=90"], "3.4")])
def test_with_no_claim_significance_gives_the_resolution(card, tmp_path, flags, resolution):
    for name, score, image in (("probe", 100, True), ("blind", 0, False)):
        folder = tmp_path / "runs" / name
        write_training(folder, wins(0), wins(score), benchmark="libero_goal", image=image)
    result = card(tmp_path / "runs", *flags)
    assert conclusions(result)["significance"] == "not_tested"
    assert mentions(said(result, "significance"), "500 episodes", resolution)


def test_a_gain_must_hold_over_the_seeds_of_a_recipe(card, tmp_path):
    for side, scores in (("old", [57, 81, 70]), ("new", [95, 57, 87])):
        for seed, score in enumerate(scores):
            write_training(tmp_path / side / str(seed), wins(0), wins(score), seed=seed)
    result = card(tmp_path / "new", "--baseline", tmp_path / "old")
    assert conclusions(result)["significance"] == "flagged"
    assert "p = 0.248" in said(result, "significance")


def test_a_report_keeps_the_warning_about_repeated_layouts(card, tmp_path):
    layout = np.arange(100) // 25
    old, new = (write_results(tmp_path / f"{n}.csv", wins(n), layout=layout) for n in (50, 100))
    result = card(new, "--baseline", old)
    assert conclusions(result)["significance"] == "flagged"
    assert "repeat 4 layouts" in said(result, "significance")


@pytest.mark.parametrize(
    ("near", "independent", "conclusion"),
    [(95, 91, "inconclusive"), (96, 70, "flagged"), (96, 96, "cleared"), (96, None, "not_tested")],
)
def test_near_demos_are_compared_with_as_many_independent_ones(
    card, tmp_path, near, independent, conclusion
):
    """The folders' names mislead on purpose: only their demos count."""
    write_training(tmp_path / "runs" / "probe", wins(0), wins(near), condition="jittered")
    write_training(tmp_path / "runs" / "near", wins(0), wins(41), condition="far")
    if independent:
        write_training(tmp_path / "runs" / "far", wins(0), wins(independent))
    result = card(tmp_path / "runs", "--reference=98")
    assert conclusions(result)["data_source"] == conclusion
    if independent:
        assert mentions(said(result, "data_source"), "those two checkpoints", "41.0%")


def test_fewer_independent_demos_are_no_comparison(card, tmp_path):
    near = write_training(tmp_path / "runs" / "near", wins(0), wins(96), condition="jittered")
    write_training(tmp_path / "runs" / "independent", wins(0), wins(70))
    edit_json(near / "training.json", lambda record: record["recipe"]["data"].update(demos=100))
    assert conclusions(card(tmp_path / "runs", "--reference=98"))["data_source"] == "not_tested"


@pytest.mark.parametrize("score", [0, 3])
def test_a_recipe_that_learns_nothing_clears_no_data_source(card, tmp_path, score):
    for condition in ("jittered", "official"):
        write_training(tmp_path / "runs" / condition, wins(0), wins(score), condition=condition)
    assert conclusions(card(tmp_path / "runs", "--reference=98"))["data_source"] == "not_tested"


@pytest.mark.parametrize(
    ("near", "conclusion"), [((100, 82, 100), "inconclusive"), ((96, 97, 96), "cleared")]
)
def test_a_small_gain_from_near_demos_must_hold_over_seeds(card, tmp_path, near, conclusion):
    for condition, scores in (("jittered", near), ("official", (96, 97, 98))):
        for seed, score in enumerate(scores):
            folder = tmp_path / "runs" / f"{condition}{seed}"
            write_training(folder, wins(0), wins(score), condition=condition, seed=seed)
    assert conclusions(card(tmp_path / "runs", "--reference=98"))["data_source"] == conclusion


def test_a_weak_policy_does_not_clear_what_the_papers_flag(card, tmp_path):
    settings = {"condition": "jittered", "layouts": 100, "benchmark": "simpler_widowx"}
    result = card(write_training(tmp_path / "near", wins(0), wins(50), **settings))
    assert conclusions(result)["data_source"] == "inconclusive"
    assert mentions(said(result, "data_source"), "published", "94.8%")


@pytest.mark.parametrize(
    ("near", "far", "conclusion"),
    [(98, 0, "flagged"), (98, 95, "inconclusive"), (92, 0, "inconclusive"), (50, 0, "cleared")],
)
def test_a_benchmark_with_a_fixed_grid_keeps_the_papers_rule(card, tmp_path, near, far, conclusion):
    for condition, score in (("jittered", near), ("far", far)):
        folder = tmp_path / "runs" / condition
        write_training(folder, wins(0), wins(score), condition=condition, layouts=100)
    assert conclusions(card(tmp_path / "runs", "--reference=100"))["data_source"] == conclusion


@pytest.mark.sims
@pytest.mark.parametrize(
    ("audits", "episodes", "with_errors"),
    [
        (40, 100, False),
        *(
            pytest.param(400, episodes, with_errors, marks=pytest.mark.slow)
            for episodes in SIZES
            for with_errors in (False, True)
        ),
    ],
)
def test_whole_scorecards_hold_their_level_on_each_boundary(audits, episodes, with_errors):
    """The limit is 5% plus three standard errors. docs/verdicts.md has the measured rates."""
    counts = {
        name: Simulation(TRUTHS[name], episodes, with_errors).count(audits)
        for name in ("no effect", "at the tolerance")
    }
    for name, diagnostic, conclusion in ROWS["False flags"] + ROWS["False clears"]:
        assert counts[name][diagnostic, conclusion] / audits <= 0.05 + 0.65 / audits**0.5


def test_the_smallest_certain_gain_on_calvin_is_cleared(card, tmp_path):
    path = write_results(tmp_path / "a.csv", [5] * 10, max_score=5)
    given = [path, "--benchmark=calvin_abc_d"]
    assert "significant from 0.080" in said(card(*given), "significance")
    for score, conclusion in (("4.859", "inconclusive"), ("4.860", "cleared")):
        assert conclusions(card(*given, "--claim", "4.780", score))["significance"] == conclusion


@pytest.mark.parametrize(
    ("old", "new", "conclusion"),
    [
        ({"horizon": 220}, {"horizon": 600}, "inconclusive"),
        ({"protocol": "libero"}, {"protocol": "openvla"}, "inconclusive"),
        ({"condition": "fresh"}, {"condition": "official"}, "inconclusive"),
        ({"horizon": "220, 300"}, {"horizon": 300}, "inconclusive"),  # On the same tasks.
        ({"horizon": 220}, {"horizon": "220, 300"}, "inconclusive"),
        ({}, {"horizon": 600}, "cleared"),
    ],
)
def test_a_gain_over_another_test_is_not_cleared(card, tmp_path, old, new, conclusion):
    baseline = write_results(tmp_path / "old.csv", wins(50), **old)
    result = card(write_results(tmp_path / "new.csv", wins(90), **new), "--baseline", baseline)
    assert conclusions(result)["significance"] == conclusion
    assert ("records another" in " ".join(result["summary"])) == (conclusion == "inconclusive")


def test_a_gain_is_not_cleared_before_all_of_its_seeds_have_finished(card, tmp_path):
    old = write_training(tmp_path / "old", wins(0), wins(50))
    write_training(tmp_path / "new" / "0", wins(0), wins(90), seed=1)
    assert conclusions(card(tmp_path / "new", "--baseline", old))["significance"] == "cleared"
    write_training(tmp_path / "new" / "1", wins(0), wins(0, 10), seed=2)
    assert conclusions(card(tmp_path / "new", "--baseline", old))["significance"] == "inconclusive"


def lengthen_horizon(training):
    def change(record):
        for task in record.get("evaluation", record)["protocol"]["tasks"]:
            task["horizon"] += 1

    for path in (training / "sweep.json", *training.glob("runs/*/run.json")):
        edit_json(path, change)


def train_less(training):
    edit_json(training / "training.json", lambda r: r["recipe"]["trainer"].update(batch_size=1))


@pytest.mark.parametrize("change", [lengthen_horizon, train_less])
@pytest.mark.parametrize(("control", "layouts"), [("official", None), ("far", 100)])
def test_a_control_differs_only_in_its_demos(card, tmp_path, change, control, layouts):
    runs = tmp_path / "runs"
    for condition, score in (("jittered", 98), (control, 0)):
        write_training(runs / condition, wins(0), wins(score), condition=condition, layouts=layouts)
    assert conclusions(card(runs, "--reference=100"))["data_source"] == "flagged"
    change(runs / control)
    assert row_of(card(runs, "--reference=100"), "data_source")["verdict"] == "not_tested"


def test_a_baseline_may_have_more_suites_and_so_more_horizons(card, tmp_path):
    old = write_results(tmp_path / "old.csv", [wins(50)] * 2, horizon=[[220], [300]])
    new = write_results(tmp_path / "new.csv", wins(90), horizon=220)
    assert conclusions(card(new, "--baseline", old))["significance"] == "cleared"


def test_a_score_that_is_low_from_errors_may_have_much_to_lose(card, tmp_path):
    status = ["ok"] * 9 + ["timeout"] * 91 + ["ok"] * 100
    path = write_conditions(tmp_path / "a.csv", wins(9), wins(9), status=status)
    assert conclusions(card(path))["overfitting"] == "inconclusive"
