"""Running one policy on the same starts with each input changed in turn, and finding the drops."""

import re
from collections.abc import Sequence
from dataclasses import replace

from probes.analysis.ablation import Ablations, find_ablations
from probes.envs import InputError, Task
from probes.policies.ablation import NoParaphraseError
from probes.policies.base import Policy
from probes.policies.users_code import calling
from probes.records import ablation as ablation_files
from probes.records.ablation import BLANK, SWAPPED, UNCHANGED, AblationRecord, read_ablations
from probes.rollout.engine import Engine
from probes.system.files import require_kind, write_json
from probes.system.locks import locked
from probes.workflows.ablation_plans import AblationPlans
from probes.workflows.config import AblateConfig, EvalConfig
from probes.workflows.early_stopping import rule_for_drop
from probes.workflows.run_writer import BrokenPolicyError
from probes.workflows.runs import require_complete
from probes.workflows.saving import save_result
from probes.workflows.subject import Subject, play_run, require_one_policy
from probes.workflows.working_folder import with_absolute_paths


def ablate(config: AblateConfig, policy: Policy | None = None) -> Ablations:
    """Evaluate into a run folder for each input within `config.output`, and compare them.

    Raises `MachineryError` if episodes are left pending. Calling it again resumes.
    """
    require_one_policy(config.as_kind(EvalConfig), policy)
    if config.policy.name == "expert":
        raise InputError("policy=expert reads the true state, and no input. Give another policy.")
    with with_absolute_paths(config, policy) as job:
        return _ablate(job, policy)


def _ablate(config: AblateConfig, policy: Policy | None) -> Ablations:
    folder = config.output
    subject = Subject(config.as_kind(EvalConfig, output=folder / UNCHANGED), policy)
    unchanged = subject.job(subject.plan, folder / UNCHANGED)

    def objection(tasks: Sequence[Task]) -> str | None:
        try:
            with calling(subject.replicas[0], "check"):
                subject.replicas[0].check(subject.plan.protocol, tasks)
        except InputError as error:
            return _cannot_take(str(error))
        return None

    planned = AblationPlans(config, subject.plan, objection)
    if config.stop_early and not planned.stoppable:
        raise InputError("None of these inputs' runs can stop early. Leave out stop_early.")
    record = AblationRecord(
        benchmark=subject.plan.protocol.benchmark,
        runs={name: re.sub(r"[^\w.-]", "_", name) for name in planned.plans},
        not_run=planned.not_run,
        notes=planned.notes,
    )
    jobs = {
        name: subject.job(plan, folder / record.runs[name]) for name, plan in planned.plans.items()
    }

    def give_up(name: str, reason: str) -> None:
        del record.runs[name]
        record.not_run[name] = reason
        write_json(folder / ablation_files.MANIFEST, record.model_dump())

    options = replace(config.pool_options(), revisits=True)
    with locked(folder), Engine(subject.plan.protocol, options) as engine:
        require_kind(folder, ablation_files.MANIFEST, (ablation_files.RESULT,))
        for job in (unchanged, *jobs.values()):  # Other settings are refused before any change.
            job.find_pending(engine)
        write_json(folder / ablation_files.MANIFEST, record.model_dump())
        require_complete(unchanged.run(engine, "Unchanged"))
        for name, job in jobs.items():
            can_stop = config.stop_early and name in planned.stoppable
            rule = rule_for_drop(folder / UNCHANGED, config, len(jobs)) if can_stop else None
            if rule and name == BLANK and SWAPPED in jobs:  # Each can flag, so they share alpha.
                rule = replace(rule, margin_alpha=config.alpha / 2)
            try:
                play_run(job, engine, rule, name, unchanged.read())
            except BrokenPolicyError as error:
                give_up(name, _cannot_take(error.problem))
            except NoParaphraseError as error:
                give_up(name, str(error))
        result = find_ablations(read_ablations(folder), config.alpha, config.tolerance)
        return save_result(result, folder / ablation_files.RESULT)


def _cannot_take(problem: str) -> str:
    """Without the advice that ends a refusal, which is meant for a command that cannot go on."""
    cause = re.split(r"\. (?=Leave|Check) ?", problem)[0].removesuffix(".")
    return f"The policy cannot take it: {cause:.400}."
