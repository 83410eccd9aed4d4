import shutil
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from probes import (
    AblateConfig,
    AuditConfig,
    EvalConfig,
    TrainConfig,
    ablate,
    audit,
    evaluate,
    load_config,
    summarize,
    train,
)
from probes.analysis.sequential import Stopping, decide
from probes.records.readers import read_table
from probes.records.readers.columns import ReadOptions
from tests.helpers import count_lines, mentions, outcomes, write_results
from tests.planted_policies import AlwaysRed, Reader
from tests.reporting import conclusions, said

TOY = ["benchmark=toy", "workers=1"]
SWEEP = ["exact=true", "episodes=8"]
SCORES = ("final", "best", "cross_fitted")
TASKS = np.array([[f"{verb}_{c}"] for verb in ("touch", "lift") for c in ("red", "green", "blue")])


def baseline(folder, score, episodes=20, **columns):
    return write_results(folder / "old.csv", np.full((6, episodes), score), task=TASKS, **columns)


def stop(folder, policy, old, *overrides):
    settings = [*TOY, f"baseline={old}", "stop_early=true", f"output={folder / 'new'}", *overrides]
    return evaluate(load_config(EvalConfig, settings), policy)


@pytest.mark.parametrize(
    ("policy", "score", "settings", "decision", "episodes"),
    [
        (Reader, 0, [], "better", 12),
        (Reader, 0, ["workers=3"], "better", 12),
        (AlwaysRed, 1, [], "worse", 18),
        (Reader, 1, ["margin=5"], "no_loss", 96),
        (Reader, 1, ["episodes=3", "margin=5"], "undecided", 18),
        (Reader, 0, ["episodes=1"], "better", 6),  # By the sign test at the plan's end.
    ],
)
def test_each_decision(tmp_path, policy, score, settings, decision, episodes):
    result = stop(tmp_path, policy(), baseline(tmp_path, score), *settings)
    assert (result["sequential"]["decision"], result["sequential"]["episodes"]) == (
        decision,
        episodes,
    )
    assert episodes <= result["episodes"] <= episodes + 24


def test_a_stopped_run_is_marked_so_and_can_be_finished(tmp_path, cli):
    old, new = baseline(tmp_path, 0), tmp_path / "new"
    stopped = stop(tmp_path, Reader(), old)
    assert (stopped["complete"], stopped["official"], stopped["pending"]) == (False, False, 108)
    assert mentions(cli("summary", new).out, "Better than", "STOPPED EARLY after 12", "inflated")
    compared = cli("compare", old, new, "--json").json
    assert (compared["unfinished"], "stopped early" in compared["notes"][0]) == (True, True)

    assert stop(tmp_path, idle := Reader(), old)["sequential"] == stopped["sequential"]
    assert idle.seen == []
    finished = evaluate(load_config(EvalConfig, [*TOY, f"output={new}"]), Reader())
    assert (finished["complete"], finished["official"], finished["sequential"]) == (
        True,
        True,
        None,
    )


def test_a_stopped_runs_export_is_marked_even_without_its_pending_rows(tmp_path, cli):
    stop(tmp_path, Reader(), baseline(tmp_path, 0))
    cli("export", tmp_path / "new", "--output", export := tmp_path / "new.csv")
    rows = export.read_text().splitlines()
    for kept in (rows, [row for row in rows if "pending" not in row]):
        export.write_text("\n".join(kept))
        table = read_table(export, ReadOptions())
        assert (table.cut_short_by, table.is_complete) == ("stop_early", False)
        assert mentions(" ".join(table.notes), "stopped early")


def test_the_tasks_and_episodes_are_the_baselines(tmp_path):
    old = write_results(tmp_path / "old.csv", np.ones((2, 3), int), task=TASKS[[4, 1]])
    result = stop(tmp_path, Reader(), old)
    assert [(task["task"], task["planned"]) for task in result["tasks"]] == [
        ("touch_green", 3),
        ("lift_green", 3),
    ]


def test_the_baselines_errors_win_nothing(tmp_path):
    old = baseline(tmp_path, 0, episodes=4, status="timeout")
    assert stop(tmp_path, Reader(), old)["sequential"]["decision"] == "undecided"


def test_quick_successes_count_only_once_their_round_is_whole(tmp_path):
    """Five tasks have succeeded 20 times each, while the first episode of the sixth goes on."""
    old = read_table(baseline(tmp_path, 0), ReadOptions())
    status = pa.array(["pending"] + ["ok"] * 119)
    new = replace(old, score=np.arange(120) > 0, status=status)
    assert decide(new, Stopping(old, 0.05, None, 0.05)) is None


@pytest.mark.parametrize("seed", range(4))
def test_successes_that_finish_sooner_change_no_decision(tmp_path, seed):
    """All episodes start at once, and the rule is asked each time that six more have finished."""
    rng = np.random.default_rng(seed)
    scores = (rng.random((2, 6, 20)) < np.reshape([0.6, (0.6, 0.2)[seed % 2]], (2, 1, 1))).astype(
        int
    )
    old = read_table(write_results(tmp_path / "old.csv", scores[0], task=TASKS), ReadOptions())
    rule, whole = Stopping(old, 0.05, None, 0.05), replace(old, score=scores[1].ravel())
    finished_as = np.argsort(np.argsort(rng.random(120) - whole.score))
    looks = (
        replace(whole, status=pa.array(np.where(finished_as < count, "ok", "pending")))
        for count in range(6, 121, 6)
    )
    assert next(filter(None, (decide(look, rule) for look in looks))) == decide(whole, rule)


@pytest.mark.parametrize(
    ("settings", "facts"),
    [
        (["stop_early=true"], ["baseline=PATH"]),
        (["baseline=OLD"], ["stop_early=true", "compare"]),
        (["margin=5"], ["stop_early=true"]),
        (["baseline=OLD", "stop_early=true", "episodes=21"], ["lacks 6 of the 126"]),
        (["baseline=OLD", "stop_early=true", "condition=fresh"], ["conditions", "fresh"]),
        (["search=true"], ["run=DIR"]),
    ],
)
def test_bad_settings_are_refused(tmp_path, cli, no_simulator, settings, facts):
    given = [word.replace("OLD", str(baseline(tmp_path, 1))) for word in settings]
    assert mentions(
        cli("eval", *TOY, "policy=random", *given, f"output={tmp_path}/a").refusal, *facts
    )


@pytest.mark.parametrize(
    ("setting", "value", "changes"),
    [
        ("protocol", "intended", []),
        ("horizon", 7, []),
        ("horizon", np.repeat([[7], [9]], 3, axis=0), ["benchmark.horizon=9"]),
    ],
)
def test_a_baseline_under_another_protocol_is_refused(
    tmp_path, cli, no_simulator, setting, value, changes
):
    old = baseline(tmp_path, 1, **{setting: value})
    given = ["policy=random", f"baseline={old}", "stop_early=true", f"output={tmp_path / 'new'}"]
    assert f"benchmark.{setting}" in cli("eval", *TOY, *given, *changes).refusal


def test_a_baseline_on_other_starts_is_refused_after_one_batch(tmp_path, cli):
    cli("eval", *TOY, "policy=expert", "episodes=1", f"output={tmp_path / 'a'}")
    cli("export", tmp_path / "a", "--output", old := tmp_path / "old.csv")
    old.write_text(old.read_text().replace(outcomes(tmp_path / "a")[0]["start_hash"], "f" * 16))
    given = ["policy=expert", f"baseline={old}", "stop_early=true", f"output={tmp_path / 'b'}"]
    ran = cli("eval", *TOY, *given)
    assert (ran.status, "starts differently" in ran.err) == (2, True)


def run_audit(folder, policy, *settings):
    settings = [*TOY, "logger.mode=disabled", "videos=0", "stop_early=true", *settings]
    return audit(load_config(AuditConfig, [*settings, f"output={folder}"]), policy)["scorecard"]


@pytest.mark.sims
def test_an_audit_stops_a_gain_and_a_paired_condition(tmp_path):
    gain = ["diagnostics=significance", f"baseline={baseline(tmp_path, 0)}"]
    card = run_audit(tmp_path / "a", Reader(), *gain)
    assert conclusions(card)["significance"] == "cleared"
    assert mentions(said(card, "significance"), "12 episodes", "allows for stopping early")
    assert mentions(" ".join(card["notes"]), "stopped early")
    assert "INCOMPLETE" not in " ".join(card["notes"])

    card = run_audit(tmp_path / "b", Reader(), "diagnostics=overfitting", "conditions=under_way")
    assert conclusions(card)["overfitting"] == "cleared"
    assert "96 under_way episodes" in said(card, "overfitting")
    assert count_lines(tmp_path / "b/policy_conditions/under_way/episodes.jsonl") < 120


def test_a_run_that_was_stopped_for_another_question_flags_no_gain(tmp_path, cli):
    stop(tmp_path, Reader(), old := baseline(tmp_path, 1), "margin=5")
    given = [tmp_path / "new", "--baseline", old, "--output", tmp_path / "report.html", "--json"]
    (card,) = cli("report", *given).json["scorecards"]
    assert conclusions(card)["significance"] == "inconclusive"


def test_a_finished_run_is_not_shortened_by_a_later_decision(tmp_path):
    evaluate(load_config(EvalConfig, [*TOY, "episodes=4", f"output={tmp_path / 'new'}"]), Reader())
    assert stop(tmp_path, Reader(), baseline(tmp_path, 0, 4))["sequential"]["episodes"] == 12
    assert summarize(tmp_path / "new")["sequential"] is None


def test_an_ablation_stops_once_its_drop_is_shown(tmp_path):
    settings = [*TOY, "inputs=[state,camera_top]", "stop_early=true", f"output={tmp_path}"]
    result = ablate(load_config(AblateConfig, settings), Reader())
    assert [(row["episodes"], row["effect"]) for row in result["ablations"]] == [(12, "drop")] * 2
    assert all(row["p_adjusted"] <= 0.05 for row in result["ablations"])
    assert all(0 < row["interval"][0] < 0.7 < row["interval"][1] for row in result["ablations"])
    assert "stopped early" in result["notes"][-1]


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    """Ten checkpoints whose scores rise, each on every episode."""
    folder = tmp_path_factory.mktemp("swept")
    settings = [*TOY, *SWEEP, "trainer.steps=300", "trainer.checkpoint_every=30"]
    settings += ["logger.mode=disabled", "videos=0", f"output={folder}"]
    return folder, train(load_config(TrainConfig, settings))


@pytest.mark.sims
def test_a_search_equals_the_whole_sweep_and_resumes(swept, tmp_path, cli):
    folder, whole = swept
    given = ["eval", f"run={folder}", "workers=1", *SWEEP, f"output={tmp_path}", "--json"]
    searched = cli(*given, "search=true").json
    assert [searched[key] for key in SCORES] == [whole[key] for key in SCORES]
    assert (searched["complete"], searched["best_per_task"]) == (True, None)
    assert 48 < searched["episodes_played"] < 0.7 * whole["episodes_played"] == 0.7 * 480
    assert all(run["score"] is None for run in searched["checkpoints"] if run["pending"])
    assert "search played" in cli("summary", tmp_path).out
    assert "was searched" in cli("select", tmp_path).refusal
    assert cli("report", tmp_path, "--output", tmp_path / "report.html").status == 0

    # As after a kill: one run has lost its last lines, and another has not begun.
    first, second, *_ = sorted((tmp_path / "runs").iterdir())
    shutil.rmtree(first)
    (second / "episodes.jsonl").write_text((second / "episodes.jsonl").read_text()[:1200])
    assert (summarize(tmp_path)["complete"], summarize(tmp_path)["best"]) == (False, None)
    resumed = cli(*given, "search=true").json
    assert [resumed[key] for key in SCORES] == [whole[key] for key in SCORES]
    assert cli(*given).json["best_per_task"] == whole["best_per_task"]


@pytest.mark.sims
def test_a_search_that_ends_at_a_perfect_final_checkpoint_prints_all_three_scores(
    swept, tmp_path, cli
):
    given = ["eval", f"run={swept[0]}", "workers=1", *SWEEP, "tasks=[0]", f"output={tmp_path}"]
    printed = cli(*given, "search=true").out
    assert mentions(printed, "played 8 of 80", "Best (step 300): 100.0%", "Cross-fitted: 100.0%")
