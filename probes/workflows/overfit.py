"""Running one policy under the official condition and the altered ones, and finding the drops."""

import logging
from pathlib import Path

from probes.analysis.overfitting import Overfitting, find_overfitting
from probes.envs import Condition, InputError, find_benchmark
from probes.policies.base import Policy
from probes.records import run as run_files
from probes.records.departures import protocol_notes
from probes.records.overfit import OFFICIAL, RESULT, condition_folders
from probes.records.readers.run_folder import read_run_table
from probes.records.results import Results
from probes.report.drops import plot_drops
from probes.rollout.engine import require_variants
from probes.rollout.plan import Plan, make_plan
from probes.system.files import require_kind
from probes.system.locks import locked
from probes.workflows.config import EvalConfig, OverfitConfig
from probes.workflows.early_stopping import can_stop, rule_for_drop
from probes.workflows.saving import save_result
from probes.workflows.subject import Subject, require_one_policy
from probes.workflows.working_folder import with_absolute_paths

log = logging.getLogger(__name__)


def overfit(config: OverfitConfig, policy: Policy | None = None) -> Overfitting:
    """Evaluate into a run folder for each condition within `config.output`, and compare them.

    Raises `MachineryError` if episodes are left pending. Calling it again resumes.
    """
    require_one_policy(config.as_kind(EvalConfig), policy)
    with with_absolute_paths(config, policy) as job:
        return _overfit(job, policy)


def _overfit(config: OverfitConfig, policy: Policy | None) -> Overfitting:
    # Each condition's job gets its own parameters.
    plain = config.benchmark.model_copy(update={"parameters": {}})
    subject = Subject(config.as_kind(EvalConfig, benchmark=plain), policy)
    config = _with_the_subjects_tasks(config, subject)
    official = subject.plan_of(config)
    is_perturbed = bool(find_benchmark(official.protocol.benchmark).perturbations)
    if is_perturbed and config.conditions is None:
        config = config.model_copy(update={"conditions": _perturbed(official)})
    jobs, notes = plan_conditions(config, official)
    notes += protocol_notes(official.overrides)
    plans = [subject.plan_of(job) for job in jobs]  # Each is checked before the first episode.
    stoppable = [config.stop_early and condition_can_stop(plan) for plan in plans]
    if config.stop_early and not any(stoppable):
        raise InputError(
            "Only a condition that pairs with the official one and repeats no layout can stop "
            "early, and none of these does. Leave out stop_early."
        )
    with locked(config.output):
        require_kind(config.output, RESULT, ())
        require_variants(plans, config.pool_options())
        for job, plan, stops in zip(jobs, plans, stoppable, strict=True):
            log.info("Condition %s", job.condition)
            rule = rule_for_drop(jobs[0].output, config, len(jobs) - 1) if stops else None
            subject.play(plan, job.output, rule)
        tables = [read_run_table(job.output) for job in jobs]
        result = find_overfitting(tables, config.alpha, tolerance=config.tolerance)
        result.notes.extend(notes)
        return save_result(result, config.output / RESULT, plot_drops)


def _with_the_subjects_tasks(config: OverfitConfig, subject: Subject) -> OverfitConfig:
    """Tasks that were never trained score 0 under every condition, and would dilute a drop."""
    names, folders = [task.name for task in subject.plan.tasks], condition_folders(config.output)
    begun = run_files.read_run_record(folders[0]).plan.episodes if folders else {}
    has_fewer = len(names) < len(subject.plan_of(config).tasks)
    if has_fewer and begun.keys() <= set(names):
        return config.model_copy(update={"tasks": names})
    return config


def _perturbed(official: Plan) -> list[str]:
    """A robustness benchmark's conditions. `audit` runs none of them unasked."""
    return [c.name for c in official.protocol.conditions if _tasks_of(c, official)]


def condition_can_stop(plan: Plan) -> bool:
    """Only an altered condition that pairs with the official one can stop early."""
    is_paired = plan.condition != OFFICIAL and plan.protocol.condition(plan.condition).paired
    repeats_its_base = bool(find_benchmark(plan.protocol.benchmark).perturbations)
    return is_paired and can_stop(plan) and not repeats_its_base


def plan_conditions(config: OverfitConfig, official: Plan) -> tuple[list[EvalConfig], list[str]]:
    """A job for each condition, the official one first, and notes on those that cannot run."""
    conditions, notes = _choose_conditions(config, official)
    if official.split != "test" and official.protocol.condition(OFFICIAL).layouts:
        raise InputError(
            "This benchmark has official starts for the test split alone. Leave out split=."
        )
    return _jobs(config, official, conditions), notes


def offered_conditions(official: Plan) -> list[Condition]:
    return [c for c in official.protocol.conditions if c.overfitting and _tasks_of(c, official)]


def _choose_conditions(config: OverfitConfig, official: Plan) -> tuple[list[Condition], list[str]]:
    """Those that were asked for, or else all that test overfitting and can run on these tasks."""
    protocol = official.protocol
    if config.conditions is not None:
        usual = (OFFICIAL, find_benchmark(protocol.benchmark).base_condition)
        names = dict.fromkeys(name for name in config.conditions if name not in usual)
        chosen, notes = [protocol.condition(name) for name in names], []
    else:
        offered = _as_when_begun(offered_conditions(official), config.output)
        chosen = [c for c in offered if None not in (c.parameters or {}).values()]
        notes = [
            f"{c.name} was not tested: it needs benchmark.parameters.{min(c.parameters or ())}."
            for c in offered
            if c not in chosen
        ]
    if not chosen:
        raise InputError(
            f"There is no altered condition to run. `manipaudit list {protocol.benchmark}` shows "
            "them; give some as conditions=[NAME]."
        )
    return chosen, notes


def _as_when_begun(offered: list[Condition], folder: Path) -> list[Condition]:
    """A condition that the benchmark has gained since then would change the correction."""
    if not (folder / OFFICIAL / run_files.MANIFEST).exists():
        return offered
    begun = Results.of_run(run_files.read_run(folder / OFFICIAL), OFFICIAL)
    return [condition for condition in offered if begun.recorded_condition(condition.name)]


def _jobs(config: OverfitConfig, official: Plan, conditions: list[Condition]) -> list[EvalConfig]:
    """The official condition runs on every task that one of the altered conditions has."""
    names = [task.name for task in official.tasks]
    tasks = {condition.name: _tasks_of(condition, official) or names for condition in conditions}
    needed = [name for name in names if any(name in chosen for chosen in tasks.values())]
    benchmark = find_benchmark(official.protocol.benchmark)
    base = official.protocol.condition(benchmark.base_condition)
    if base.tasks:  # It has other tasks of the same suites.
        needed = _tasks_of(base, official) or needed
    first, *altered = (
        config.as_kind(
            EvalConfig,
            benchmark=config.benchmark.for_conditions(official.protocol, [condition]),
            condition=condition,
            tasks=chosen,
            output=config.output / condition,
        )
        for condition, chosen in {base.name: needed, **tasks}.items()
    )
    if config.episodes and benchmark.perturbations and benchmark.perturbations.starts:
        # A sample has more variants of some tasks, and each needs a base episode to pair with.
        plans = (
            make_plan(official.protocol, job.condition, job.split, job.tasks, job.episodes)
            for job in altered
        )
        most = max(count for plan in plans for count in plan.counts.values())
        first = first.model_copy(update={"episodes": most})
    return [first, *altered]


def _tasks_of(condition: Condition, official: Plan) -> list[str]:
    return [task.name for task in official.tasks if condition.applies_to(task)]
