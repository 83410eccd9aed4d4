"""Running one policy under the official condition and the altered ones, and finding the drops."""

import logging
from pathlib import Path

from probes.analysis.overfitting import OFFICIAL, RESULT, Overfitting, find_overfitting
from probes.envs import Condition, InputError
from probes.policies.base import Policy
from probes.records import run as run_files
from probes.records.readers.run_folder import read_run_table
from probes.records.results import Results
from probes.report.drops import plot_drops
from probes.rollout.plan import Plan
from probes.system.files import locked, require_kind
from probes.workflows.config import EvalConfig, OverfitConfig
from probes.workflows.evaluate import evaluate, make_replicas, require_one_policy, run_to_completion
from probes.workflows.saving import save_result
from probes.workflows.working_folder import anchored

log = logging.getLogger(__name__)


def overfit(config: OverfitConfig, policy: Policy | None = None) -> Overfitting:
    """Evaluate into a run folder for each condition within `config.output`, and compare them.

    Raises `MachineryError` if episodes are left pending. Calling it again resumes.
    """
    require_one_policy(config.as_kind(EvalConfig), policy)
    with anchored(config, policy) as job:
        return _overfit(job, policy)


def _overfit(config: OverfitConfig, policy: Policy | None) -> Overfitting:
    trained_for = None
    if config.checkpoint or config.run:
        from probes.workflows.checkpoints import find_final  # Only checkpoints need torch.

        checkpoint = find_final(config.as_kind(EvalConfig))
        config = config.model_copy(update={"checkpoint": checkpoint.path, "run": None})
        trained_for = checkpoint.header.recipe["benchmark"]
    official = config.plan(trained_for)
    jobs, notes = plan_conditions(config, official)
    if official.overrides:
        notes.append(f"Not the official protocol: {', '.join(official.overrides)}.")
    for job in jobs:  # Every plan is checked before the first episode runs.
        job.plan(trained_for)
    # The policy is built once, so that every condition runs on the same model or server.
    replicas = [] if policy or config.checkpoint else make_replicas(config, official.protocol)
    with locked(config.output):
        require_kind(config.output, RESULT, ())
        for job in jobs:
            log.info("Condition %s", job.condition)
            if replicas:
                run_to_completion(job, job.plan(), replicas)
            else:
                evaluate(job, policy)
        tables = [read_run_table(job.output) for job in jobs]
        result = find_overfitting(tables, config.alpha, tolerance=config.tolerance)
        result.notes.extend(notes)
        return save_result(result, config.output / RESULT, plot_drops)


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
        names = dict.fromkeys(name for name in config.conditions if name != OFFICIAL)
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
    return [
        config.as_kind(
            EvalConfig,
            benchmark=config.benchmark.for_conditions(official.protocol, [condition]),
            condition=condition,
            tasks=chosen,
            output=config.output / condition,
        )
        for condition, chosen in {OFFICIAL: needed, **tasks}.items()
    ]


def _tasks_of(condition: Condition, official: Plan) -> list[str]:
    return [task.name for task in official.tasks if condition.applies_to(task)]
