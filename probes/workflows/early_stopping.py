"""Playing a baseline's episodes in rounds, until the policy is shown better, worse or no worse."""

import math
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from probes.analysis.matching import Matched, conflicting_settings, setting_notes
from probes.analysis.sequential import Stopping, decide, finished_rounds
from probes.envs import InputError, Protocol, find_benchmark
from probes.records.readers import read_table
from probes.records.readers.columns import ReadOptions
from probes.records.readers.run_folder import read_run_table, run_table
from probes.records.run import Run, RunRecord, read_run
from probes.records.statuses import OK
from probes.records.summary import RunSummary
from probes.records.table import Table
from probes.records.tasks import match_tasks
from probes.rollout.engine import Engine
from probes.rollout.plan import Plan, make_plan
from probes.system.files import plain
from probes.workflows.config import AblateConfig, EvalConfig, OverfitConfig
from probes.workflows.runs import RunJob

_EPISODES_PER_WORKER = 5  # In each batch of rounds, so that the workers seldom wait for the last.
_COSTLY_RESETS = 0.25  # Of the episodes' time. Rounds then go together, to build fewer scenes.
_MOST_ROUNDS_TOGETHER = 4


def plan_against_baseline(config: EvalConfig, usual: Plan) -> tuple[Plan, Stopping]:
    """Unless the user chose them, the tasks and the number of episodes are the baseline's."""
    assert config.baseline is not None
    if find_benchmark(usual.protocol.benchmark).unequal_starts(usual.condition):
        raise InputError(
            "Stopping early plays rounds of one episode a task, and these tasks have unequal "
            "numbers. Leave out stop_early."
        )
    baseline = read_table(config.baseline, ReadOptions(), "manipaudit export --where")
    if not baseline.is_complete:
        raise InputError(
            f"The baseline {config.baseline} is unfinished. Finish it, or give another."
        )
    _, (theirs, ours) = match_tasks(
        [baseline, _without_scores(replace(usual, episodes_per_task=1))]
    )
    counts = np.bincount(theirs, minlength=ours.max() + 1)[ours]
    shared = [task.name for task, count in zip(usual.tasks, counts, strict=True) if count]
    tasks = [task.name for task in usual.tasks] if config.tasks else shared
    episodes = config.episodes or int(counts[counts > 0].min())
    plan = make_plan(usual.protocol, usual.condition, usual.split, tasks, episodes)
    planned = _without_scores(plan)
    _require_same_protocol(baseline, planned, plan.protocol)
    pairs = Matched([baseline, planned], True, "Give another baseline.")
    if lacking := pairs.left_out[1]:
        raise InputError(
            f"The baseline {config.baseline} lacks {lacking:,} of the {plan.size:,} episodes. "
            "Leave out tasks= and episodes=, or give another baseline."
        )
    if pairs.samples()[0].repeats or not can_stop(plan):
        raise InputError(
            "These episodes repeat their layouts, and stopping early needs each start once. Give "
            "fewer episodes, or leave out stop_early."
        )
    return plan, Stopping(baseline, config.alpha, config.margin, config.alpha)


def rule_for_drop(usual: Path, config: OverfitConfig | AblateConfig, tests: int) -> Stopping:
    """Stop at a drop that passes Holm's correction over two-sided `tests`, or at a small one."""
    margin = config.tolerance if config.tolerance < 100 else None
    return Stopping(read_run_table(usual), config.alpha / 2 / tests, margin, config.alpha)


def can_stop(plan: Plan) -> bool:
    """Whether each episode has a start of its own, and each round an episode of every task."""
    layouts = plan.protocol.condition(plan.condition).layouts
    return plan.is_even and (layouts is None or plan.episodes_per_task <= layouts)


def run_until_decided(
    job: RunJob, engine: Engine, rule: Stopping, label: str, sibling: Run | None
) -> RunSummary:
    """After faults, there may be no decision yet. How the rounds are batched never changes one."""
    plan, together = job.plan, 1
    pending, earlier = job.find_pending(engine), job.read()
    # A run that was already complete was never stopped, so it keeps the fixed-size tests.
    was_played_in_full = earlier is not None and not (pending or earlier.record.sequential)
    run = replace(_empty_run(plan), outcomes=earlier.outcomes if earlier else {})
    result = decide(run_table(run), rule)
    with job.session(engine, label, sibling, only=() if result else None) as session:
        while result is None:
            first = finished_rounds(run_table(run))
            least = math.ceil(_EPISODES_PER_WORKER * engine.pool.size / len(plan.tasks))
            rounds = range(first, min(plan.episodes_per_task, first + max(least, together)))
            episodes = [plan.episode(task, index) for task in plan.tasks for index in rounds]
            session.play([e for e in episodes if (e.task, e.index) not in run.outcomes])
            run = read_run(job.folder)
            outcomes = [o for e in episodes if (o := run.outcomes.get((e.task, e.index)))]
            result = decide(run_table(run), rule)
            if len(outcomes) < len(episodes):
                break
            resets = sum(outcome.spent.reset for outcome in outcomes if outcome.spent)
            if first and resets > _COSTLY_RESETS * sum(outcome.seconds for outcome in outcomes):
                together = min(_MOST_ROUNDS_TOGETHER, 2 * together)
        if result:
            notes = setting_notes([rule.baseline, read_run_table(job.folder)])
            result = replace(result, notes=notes)
            if not was_played_in_full:
                job.record_decision(result, is_whole=len(run.outcomes) == plan.size)
    return replace(job.summary, sequential=result)


def _require_same_protocol(baseline: Table, planned: Table, protocol: Protocol) -> None:
    """A gate reads the decision, and would miss a note."""
    if conflicts := conflicting_settings(baseline, planned, "horizon" in protocol.overrides):
        name = conflicts[0]
        key = name if name == "split" else f"benchmark.{name}"
        raise InputError(
            f"The baseline {baseline.source} has the {name} {baseline.settings[name]:.100}, and "
            f"this run would have {planned.settings[name]}. Give the same {key}, or run both whole "
            "and use compare."
        )


def _empty_run(plan: Plan) -> Run:
    parts = {"plan": plan.describe(), "protocol": plain(plan.protocol), "method": {"name": ""}}
    record = RunRecord.model_validate(
        parts | {"overrides": {}, "environment": {}, "resumed_in": []}
    )
    return Run(Path("this plan"), record, {}, Counter())


def _without_scores(plan: Plan) -> Table:
    """The plan's episodes as if they had been played, to see whether they would pair."""
    table = run_table(_empty_run(plan))
    return replace(table, status=pa.array([OK] * plan.size))
