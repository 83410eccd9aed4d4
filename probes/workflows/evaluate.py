"""Evaluating a policy, a checkpoint or all the checkpoints of a training."""

from probes.envs import InputError
from probes.policies.base import Policy
from probes.policies.builtin import ExpertPolicy, RandomPolicy
from probes.records.summary import Summary
from probes.rollout.engine import Engine
from probes.workflows.config import EvalConfig
from probes.workflows.runs import RunJob, require_complete


def evaluate(config: EvalConfig, policy: Policy | None = None) -> Summary:
    """Evaluate what `config` names, or else `policy`, into `config.output`, and summarise it.

    Raises `MachineryError` if episodes are left pending. Calling it again then goes on.
    """
    require_one_policy(config, policy)
    if config.checkpoint or config.run:
        # Only checkpoints need torch, which takes seconds to import.
        from probes.workflows.checkpoints import evaluate_checkpoints

        return evaluate_checkpoints(config)

    plan = config.plan()
    if policy is None:
        chunk = config.policy.chunk or 1
        space = plan.protocol.action_space
        policy = (
            ExpertPolicy(chunk) if config.policy.name == "expert" else RandomPolicy(space, chunk)
        )
    elif config.policy.chunk or config.policy.batch_size:
        raise InputError("The policy.* keys do not apply to your own policy. Leave them out.")
    job = RunJob(
        config.output, plan, policy, exact=config.exact, videos=config.videos, traces=config.traces
    )
    with Engine(plan.protocol, config.pool_options(plan.protocol)) as engine:
        return require_complete(job.run(engine))


def require_one_policy(config: EvalConfig, policy: Policy | None) -> None:
    builtin = None if config.policy.name == "checkpoint" else config.policy.name
    if sum(given is not None for given in (config.checkpoint, config.run, builtin, policy)) != 1:
        raise InputError("Give exactly one of checkpoint=FILE, run=DIR and policy=NAME.")
