"""Scores by suite and condition, and drops that are robustness. The outcomes are made up."""

import json
import shutil

import pytest

from probes import EvalConfig, OverfitConfig, load_config
from probes.analysis.integrity import find_integrity, require_comparable
from probes.audit.claimed_gains import over_published
from probes.envs import InputError, find_benchmark
from probes.judges import sources
from probes.records.inspection import Inspection, InspectionRecord, Start
from probes.records.results import Results
from probes.records.run import read_run
from probes.rollout.plan import make_plan
from probes.system.files import plain
from probes.workflows.overfit import plan_conditions
from tests.helpers import SAMPLES, mentions, read_lines
from tests.reporting import edit_json, said


def write_run(folder, benchmark, condition, outcome_of, protocol=None, **choices):
    """`outcome_of` gives an episode's fields. A `base` of LIBERO-Plus repeats its start."""
    shutil.copytree(SAMPLES / "format_1" / "run", folder)
    configured = find_benchmark(benchmark).configure({"protocol": protocol} if protocol else {})
    plan = make_plan(configured, condition, **choices)
    record = json.loads((folder / "run.json").read_text())
    record |= {"plan": plan.describe(), "protocol": plain(configured), "overrides": plan.overrides}
    (folder / "run.json").write_text(json.dumps(record))
    sample, repeats = (
        read_lines(folder / "episodes.jsonl")[0],
        configured.condition(condition).layouts,
    )
    rows = [
        sample
        | {"task": e.task, "episode": e.index, "condition": condition, "status": "ok"}
        | {"start_hash": f"{condition} {e.task} {0 if repeats else e.index}", "peak_score": 1}
        | outcome_of(e)
        for e in plan.episodes
    ]
    (folder / "episodes.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return folder


def scoring(score):
    return lambda episode: {"score": score}


def groups_of(summary):
    return {(group["suite"], group["condition"]): group for group in summary["groups"]}


def test_a_summary_and_its_export_have_the_table_of_libero_plus(cli, tmp_path):
    plus = find_benchmark("libero_plus")

    def outcome(episode):
        is_camera = plus.perturbations.condition_of(episode.task, episode.index) == "camera"
        return {"score": int(is_camera and episode.task in plus.suites["libero_goal"])}

    run = write_run(tmp_path / "run", "libero_plus", "official", outcome)
    summary = cli("summary", run, "--json").json
    groups = groups_of(summary)
    assert (groups["libero_goal", "camera"]["episodes"], len(groups)) == (408, 5 * 8)
    assert [groups[key]["score"] for key in [("libero_goal", "camera"), (None, "noise")]] == [1, 0]
    assert groups[None, "camera"]["score"] == 408 / 1599
    assert groups["libero_goal", None]["score"] == 408 / 2591
    assert (summary["official"], summary["score"]) == (True, 408 / 10_030)
    assert mentions(cli("summary", run).out, "background", "25.5%", "protocol is upstream")
    assert cli("export", run, "--output", tmp_path / "run.csv").status == 0
    assert groups_of(cli("summary", tmp_path / "run.csv", "--json").json) == groups


def test_the_cost_stands_beside_the_score(cli, tmp_path):
    def outcome(episode):
        return {"score": 1, "cost": 3.0 * episode.index * ("hazard" in episode.task)}

    run = write_run(tmp_path / "run", "vla_arena", "level_1", outcome, episodes=2)
    groups = groups_of(cli("summary", run, "--json").json)
    assert groups["safety_hazard_avoidance", "level_1"]["cost"] == 1.5
    assert groups[None, None]["cost"] == pytest.approx(1.5 / 11)
    whole = write_run(tmp_path / "whole", "vla_arena", "official", outcome, episodes=2)
    assert cli("report", whole, "--output", tmp_path / "a.html", "--paper", tmp_path).status == 0
    assert "safety_hazard_avoidance,1.5" in (tmp_path / "costs.csv").read_text()
    assert cli("export", run, "--output", tmp_path / "run.csv").status == 0
    assert groups_of(cli("summary", tmp_path / "run.csv", "--json").json) == groups


def test_a_forks_run_is_not_laid_over_the_starts_of_its_suite(cli, tmp_path, no_simulator):
    run = write_run(tmp_path / "run", "libero_pro", "base", scoring(1), episodes=1)
    result = cli("inspect", "benchmark=libero_goal", f"run={run}", f"output={tmp_path / 'out'}")
    assert mentions(result.refusal, "libero_pro", "libero_goal")


@pytest.mark.parametrize(
    ("benchmark", "base", "perturbed", "paired"),
    [
        ("libero_plus", "base", "camera", True),
        ("libero_pro", "base", "language", False),
        ("vla_arena", "level_0", "level_2", False),
    ],
)
def test_a_drop_is_robustness_and_never_overfitting(
    cli, tmp_path, benchmark, base, perturbed, paired
):
    for condition, score in ((base, 1), (perturbed, 0)):
        write_run(tmp_path / "runs" / condition, benchmark, condition, scoring(score), episodes=3)
    result = cli("overfit", tmp_path / "runs", "--json").json
    (row,) = result["conditions"]
    assert (row["tests"], row["paired"], row["significant"]) == ("robustness", paired, True)
    assert row["drop"] == pytest.approx(1)
    assert (result["flagged"], result["conclusion"]) == (False, "not_tested")
    assert "lack of robustness" in cli("overfit", tmp_path / "runs").out

    write_run(tmp_path / "runs" / "official", benchmark, "official", scoring(1), episodes=3)
    report = cli("report", tmp_path / "runs", "--output", tmp_path / "report.html", "--json").json
    rows = {row["diagnostic"]: row for row in report["scorecards"][0]["diagnostics"]}
    assert rows["overfitting"]["conclusion"] == "not_tested"


def test_one_hard_start_is_no_drop_on_libero_plus(cli, tmp_path):
    """A task's 40 variants share a start, so that losing them all is one task's evidence."""
    lost = find_benchmark("libero_plus").protocol.tasks[0].name
    write_run(tmp_path / "base", "libero_plus", "base", scoring(1))
    write_run(tmp_path / "noise", "libero_plus", "noise", lambda e: {"score": int(e.task != lost)})
    assert not cli("overfit", tmp_path, "--json").json["conditions"][0]["significant"]


def test_a_sample_with_more_variants_than_base_episodes_keeps_the_task_as_its_unit(cli, tmp_path):
    tasks = list(find_benchmark("libero_plus").suites["libero_goal"])
    sample = {"tasks": tasks, "episodes": 10}
    write_run(tmp_path / "base", "libero_plus", "base", scoring(1), **sample)
    write_run(
        tmp_path / "camera",
        "libero_plus",
        "camera",
        lambda episode: {"score": int(episode.task != tasks[0])},
        **sample,
    )
    assert len(read_lines(tmp_path / "camera" / "episodes.jsonl")) > 100
    drop = cli("overfit", tmp_path, "--json").json["conditions"][0]
    assert (drop["significant"], drop["layouts"], drop["missing"]) == (False, [10, 10], 0)


def test_the_two_wordings_are_named_and_never_pooled(cli, tmp_path):
    runs = [
        write_run(tmp_path / "both" / name, "libero_pro", "task", scoring(1), name, episodes=2)
        for name in ("upstream", "intended")
    ]
    assert cli("compare", *runs, "--json").json["differences"] == [
        {"setting": "protocol", "baseline": "upstream", "candidate": "intended"}
    ]
    assert mentions(cli("compare", runs[0], tmp_path / "both").refusal, "intended", "upstream")
    cli("export", runs[1], "--output", export := tmp_path / "export.csv")
    for results in (runs[1], export):
        assert "protocol is intended" in " ".join(cli("summary", results, "--json").json["notes"])
    export.write_text(export.read_text().replace(",intended,", ",upstream,", 1))
    assert mentions(cli("summary", export).out, "intended, upstream", "--where")


def test_a_run_of_all_four_suites_keeps_their_names(cli, tmp_path):
    run = write_run(tmp_path / "run", "libero", "official", scoring(1), tasks=[24], episodes=2)
    assert cli("export", run, "--output", tmp_path / "run.csv").status == 0
    assert ",libero_goal,4," in (tmp_path / "run.csv").read_text()
    assert cli("summary", run, "--json").json["groups"] == []


def test_a_report_has_the_drops_of_an_overfit_folder(cli, tmp_path):
    for condition, score in (("base", 1), ("position", 0)):
        folder = tmp_path / "drops" / condition
        write_run(folder, "libero_pro", condition, scoring(score), tasks=[0], episodes=20)
    (tmp_path / "drops" / "overfit.json").write_text("{}")
    ran = cli("report", tmp_path / "drops", "--output", tmp_path / "a.html", "--json")
    assert "lack of robustness" in said(ran.json["scorecards"][0], "overfitting")
    assert 'id="table-drops"' in (tmp_path / "a.html").read_text()


def test_unequal_numbers_of_seeds_with_costs_can_be_compared(cli, tmp_path):
    def outcome(episode):
        return {"score": episode.index % 2, "cost": 1.0}

    for seed, name in enumerate(["old/0", "new/0", "new/1"]):
        run = write_run(tmp_path / name, "vla_arena", "level_0", outcome, tasks=[0])
        edit_json(run / "run.json", lambda record, seed=seed: record["method"].update(seed=seed))
    assert cli("compare", tmp_path / "old", tmp_path / "new", "--json").json["difference"] == 0


def test_faulty_starts_are_compared_within_a_perturbation_and_a_wording(tmp_path):
    """Only the variants of `language` have a sentence, and only they succeed."""
    plus = find_benchmark("libero_plus")

    def outcome(episode):
        is_reworded = plus.perturbations.condition_of(episode.task, episode.index) == "language"
        suffix = "" if is_reworded else " view 0 0 100"
        return {"score": int(is_reworded), "instruction": f"put it down{suffix}"}

    run = read_run(write_run(tmp_path / "run", "libero_plus", "official", outcome, tasks=[24]))
    sound = {"overlaps": {}, "moves": {}, "targets": {}, "solved_idle": False, "sim_error": None}
    starts = [
        Start(
            **each.model_dump(include={"task", "episode", "start_hash", "instruction"}),
            **sound,
        )
        for each in run.outcomes.values()
    ]
    counts = {"tasks": [starts[0].task], "episodes": len(starts), "offered": len(starts)}
    record = InspectionRecord(
        benchmark=plus.name,
        condition="official",
        instructions={},
        bridged=False,
        notes=[],
        **counts,
    )
    (score,) = find_integrity(Inspection(record, starts), [("run", run)]).scores
    assert (score.faulty, score.sound, score.p) == (0, 1, None)
    reworded = [start.model_copy(update={"instruction": "lift it"}) for start in starts]
    assert find_integrity(Inspection(record, reworded), [("run", run)]).scores == []
    require_comparable(run, plus.protocol)
    with pytest.raises(InputError, match=r"benchmark\.protocol=upstream"):
        require_comparable(run, plus.configure({"protocol": "intended"}))


def test_each_variant_of_a_sample_has_a_base_episode_to_pair_with():
    settings = ["benchmark=libero_plus", "policy=random", "conditions=[light]", "episodes=10"]
    config = load_config(OverfitConfig, [*settings, "output=unused"])
    base, light = (job.plan() for job in plan_conditions(config, config.plan())[0])
    assert base.episodes_per_task == max(light.counts.values()) > 10


def test_a_checkpoints_protocol_is_kept_only_where_the_benchmark_has_it():
    def protocol(benchmark, trained_on):
        config = load_config(EvalConfig, [f"benchmark={benchmark}", "policy=random", "output=a"])
        return config.benchmark.configure({"name": "libero_goal", "protocol": trained_on}).name

    assert protocol("libero_pro", "paper") == "upstream"
    assert protocol("libero_90", "lerobot") == "lerobot"


def test_a_sentence_that_several_scenes_share_is_no_fault_of_libero_90():
    tasks = find_benchmark("libero_90").protocol.tasks
    sound = {"overlaps": {}, "moves": {}, "targets": {}, "solved_idle": False, "sim_error": None}
    start = Start(
        task=tasks[7].name, episode=0, start_hash="", instruction=tasks[7].instruction, **sound
    )
    record = InspectionRecord(
        benchmark="libero_90",
        condition="official",
        tasks=[start.task],
        episodes=1,
        offered=1,
        bridged=False,
        notes=[],
        instructions={task.name: task.instruction for task in tasks},
    )
    found = find_integrity(Inspection(record, [start]))
    assert (found.tasks[0].shared, found.faulty, found.conclusion) == (1, 0, "cleared")


def test_a_published_baseline_is_tested_on_tasks_of_unequal_size(cli, tmp_path):
    tasks = list(find_benchmark("libero_plus").suites["libero_goal"])
    run = write_run(
        tmp_path / "run", "libero_plus", "official", scoring(1), tasks=tasks, episodes=10
    )
    result = over_published("50", Results.of_run(read_run(run), "run"), 0.05)
    assert result.claim.exact_verdict == "significant"


@pytest.mark.parametrize(("protocol", "untold"), [("upstream", 1), ("intended", 0)])
def test_no_judge_is_asked_about_a_goal_that_the_sentence_does_not_name(tmp_path, protocol, untold):
    run = write_run(
        tmp_path / "run", "libero_pro", "official", scoring(1), protocol, tasks=[0], episodes=5
    )
    (run / "videos").mkdir(exist_ok=True)
    reasons = []
    for episode in sources._of_run("run", read_run(run), None).episodes:
        with pytest.raises(InputError) as refusal:  # The others have no video.
            episode.read()
        reasons.append(str(refusal.value))
    assert (len(reasons), sum("intended" in reason for reason in reasons)) == (5, untold)


def test_a_score_on_libero_plus_says_what_its_interval_covers(cli, tmp_path):
    run = write_run(tmp_path / "run", "libero_plus", "camera", scoring(1), tasks=[0], episodes=5)
    assert "one arrangement" in " ".join(cli("summary", run, "--json").json["notes"])
