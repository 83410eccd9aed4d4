"""Running one policy under the official condition and the altered ones, and finding the drops."""

import logging
from typing import Any

from probes.analysis.overfitting import OFFICIAL, RESULT, find_overfitting
from probes.envs import Condition, InputError
from probes.policies.base import Policy
from probes.records.readers.run_folder import read_run_table
from probes.report.figures import plot_drops
from probes.rollout.plan import Plan
from probes.system.files import locked, require_kind, write_json
from probes.workflows.config import EvalConfig, OverfitConfig
from probes.workflows.evaluate import evaluate, make_replicas, require_one_policy, run_to_completion

log = logging.getLogger(__name__)

FORMAT = 1
FIGURE = "overfit.png"


def overfit(config: OverfitConfig, policy: Policy | None = None) -> dict[str, Any]:
    """Evaluate into a run folder for each condition within `config.output`, and compare them.

    Raises `MachineryError` if episodes are left pending. Calling it again then goes on.
    """
    require_one_policy(config, policy)
    trained_for = None
    if config.checkpoint or config.run:
        from probes.workflows.checkpoints import find_final  # Only checkpoints need torch.

        checkpoint = find_final(config)
        config = config.model_copy(update={"checkpoint": checkpoint.path, "run": None})
        trained_for = checkpoint.header.recipe["benchmark"]
    whole = config.plan(trained_for)
    jobs, notes = plan_conditions(config, whole)
    if whole.overrides:
        notes.append(f"Not the official protocol: {', '.join(whole.overrides)}.")
    for job in jobs:  # All is checked before the first episode.
        job.plan(trained_for)
    # Made once, so that every condition meets the same model or server.
    replicas = [] if policy or config.checkpoint else make_replicas(config.policy, whole.protocol)
    with locked(config.output):
        require_kind(config.output, RESULT, ())
        for job in jobs:
            log.info("Condition %s", job.condition)
            if replicas:
                run_to_completion(job, job.plan(), replicas)
            else:
                evaluate(job, policy)
        found = find_overfitting([read_run_table(job.output) for job in jobs], config.alpha)
        found = {"format": FORMAT, **found, "notes": found["notes"] + notes}
        write_json(config.output / RESULT, found)
        plot_drops(config.output / FIGURE, found)
    return {**found, "written": [str(config.output / name) for name in (RESULT, FIGURE)]}


def plan_conditions(config: OverfitConfig, whole: Plan) -> tuple[list[EvalConfig], list[str]]:
    """A job for each condition, the official one first, and notes on those that cannot run."""
    conditions, notes = _choose_conditions(config, whole)
    if whole.split != "test" and whole.protocol.condition(OFFICIAL).layouts:
        raise InputError("This benchmark's grid is its test split alone. Leave out split=.")
    return _jobs(config, whole, conditions), notes


def offered_conditions(whole: Plan) -> list[Condition]:
    return [c for c in whole.protocol.conditions if c.overfitting and _tasks_of(c, whole)]


def _choose_conditions(config: OverfitConfig, whole: Plan) -> tuple[list[Condition], list[str]]:
    """Those that were asked for, or else all that test overfitting and can run on these tasks."""
    protocol = whole.protocol
    if config.conditions is not None:
        names = dict.fromkeys(name for name in config.conditions if name != OFFICIAL)
        chosen, notes = [protocol.condition(name) for name in names], []
    else:
        offered = offered_conditions(whole)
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


def _jobs(config: OverfitConfig, whole: Plan, conditions: list[Condition]) -> list[EvalConfig]:
    """The official condition is run on the tasks that any other has."""
    tasks = {c.name: _tasks_of(c, whole) or [task.name for task in whole.tasks] for c in conditions}
    needed = [task.name for task in whole.tasks if any(task.name in own for own in tasks.values())]
    shared = {key: getattr(config, key) for key in EvalConfig.model_fields}
    jobs = []
    for name, own in {OFFICIAL: needed, **tasks}.items():
        benchmark = config.benchmark.for_conditions(whole.protocol, [name])
        changes = {"condition": name, "tasks": own, "output": config.output / name}
        jobs.append(EvalConfig.model_validate({**shared, **changes, "benchmark": benchmark}))
    return jobs


def _tasks_of(condition: Condition, whole: Plan) -> list[str]:
    return [task.name for task in whole.tasks if condition.applies_to(task)]
