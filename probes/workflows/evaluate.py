"""Evaluating a policy, a checkpoint or all the checkpoints of a training."""

from probes.policies.base import Policy
from probes.records.summary import Summary
from probes.workflows.config import EvalConfig
from probes.workflows.early_stopping import plan_against_baseline
from probes.workflows.subject import Subject, require_one_policy
from probes.workflows.working_folder import anchored


def evaluate(config: EvalConfig, policy: Policy | None = None) -> Summary:
    """Evaluate what `config` names, or else `policy`, into `config.output`, and summarise it.

    Raises `MachineryError` if episodes are left pending. Call it again to resume.
    """
    require_one_policy(config, policy)
    if config.run and not config.stop_early:
        from probes.workflows.sweep import evaluate_training  # torch takes seconds to import.

        return evaluate_training(config)
    with anchored(config, policy) as job:
        subject = Subject(job, policy)
        if not job.stop_early:
            return subject.play(subject.plan, job.output)
        plan, rule = plan_against_baseline(job, subject.plan)
        return subject.play(plan, job.output, rule)
