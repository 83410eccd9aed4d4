"""Evaluating a policy, a checkpoint or all the checkpoints of a training."""

from collections.abc import Sequence

from probes.envs import InputError, Protocol
from probes.policies.base import Policy
from probes.policies.builtin import ExpertPolicy, RandomPolicy
from probes.policies.config import ForeignConfig, OpenLoopConfig, PolicyConfig
from probes.policies.foreign.classes import load_class
from probes.policies.foreign.servers import connect_replicas
from probes.records.summary import RunSummary, Summary
from probes.rollout.engine import Engine
from probes.rollout.plan import Plan
from probes.workflows.config import EvalConfig, Evaluation, Rollouts
from probes.workflows.runs import RunJob, require_complete
from probes.workflows.working_folder import anchored


def evaluate(config: EvalConfig, policy: Policy | None = None) -> Summary:
    """Evaluate what `config` names, or else `policy`, into `config.output`, and summarise it.

    Raises `MachineryError` if episodes are left pending. Call it again to resume.
    """
    require_one_policy(config, policy)
    if config.checkpoint or config.run:
        # Only checkpoints need torch, which takes seconds to import.
        from probes.workflows.checkpoints import evaluate_checkpoint, find_final
        from probes.workflows.default_tasks import with_default_tasks
        from probes.workflows.sweep import evaluate_training

        if config.run:
            return evaluate_training(config)
        return evaluate_checkpoint(with_default_tasks(config, find_final(config), config.output))

    plan = config.plan()
    require_plain_keys(config, policy)
    with anchored(config, policy) as job:
        replicas = [policy] if policy is not None else make_replicas(job, plan.protocol)
        return run_to_completion(job, plan, replicas)


def run_to_completion(config: Rollouts, plan: Plan, replicas: Sequence[Policy]) -> RunSummary:
    job = RunJob(config.output, plan, replicas, config)
    with Engine(plan.protocol, config.pool_options()) as engine:
        return require_complete(job.run(engine))


def make_replicas(job: Evaluation, protocol: Protocol) -> Sequence[Policy]:
    """The replicas of any policy that a config can name, except a checkpoint."""
    config = job.policy
    if isinstance(config, OpenLoopConfig):
        from probes.workflows.open_loop import open_loop_policy  # The readers are slow to import.

        return [open_loop_policy(job, config)]
    if not isinstance(config, ForeignConfig):
        chunk, space = config.chunk or 1, protocol.action_space
        return [ExpertPolicy(chunk) if config.name == "expert" else RandomPolicy(space, chunk)]
    if config.target and not config.address:
        return [load_class(config)]
    if config.address and not config.target and not config.arguments and config.name != "python":
        return connect_replicas(config)
    raise InputError(
        "Give either policy.target=MODULE:CLASS, or policy.address=HOST:PORT with a policy= that "
        "is for openpi or vla-eval."
    )


def require_plain_keys(config: EvalConfig, policy: Policy | None) -> None:
    if policy is not None and config.policy != PolicyConfig(name="checkpoint", chunk=None):
        raise InputError("The policy.* keys do not apply to your own policy. Leave them out.")


def require_one_policy(config: EvalConfig, policy: Policy | None) -> None:
    builtin = None if config.policy.name == "checkpoint" else config.policy.name
    if sum(source is not None for source in (config.checkpoint, config.run, builtin, policy)) != 1:
        raise InputError("Give exactly one of checkpoint=FILE, run=DIR and policy=NAME.")
    policy_config = config.policy
    if (
        config.cluster
        and isinstance(policy_config, ForeignConfig)
        and policy_config.address
        and policy_config.stateful
    ):
        raise InputError(
            "A stateful server plays one episode at a time, but every node would send it one. "
            "Leave out cluster=."
        )
