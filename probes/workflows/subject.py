"""One policy of any kind, built once for a command that plays one or several runs with it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from probes.analysis.sequential import Stopping
from probes.envs import InputError, Protocol
from probes.policies.base import Policy
from probes.policies.builtin import ExpertPolicy, RandomPolicy
from probes.policies.config import ForeignConfig, LeRobotConfig, OpenLoopConfig, PolicyConfig
from probes.policies.foreign.classes import load_class
from probes.policies.foreign.servers import connect_replicas
from probes.records.run import Run
from probes.records.summary import RunSummary
from probes.rollout.engine import Engine
from probes.rollout.plan import Plan
from probes.workflows.config import EvalConfig
from probes.workflows.early_stopping import run_until_decided
from probes.workflows.job_config import Evaluation
from probes.workflows.runs import RunJob, require_complete


class Subject:
    """`plan` is what `eval` would run with this config. `run=` means its last checkpoint."""

    replicas: Sequence[Policy]

    def __init__(self, config: EvalConfig, policy: Policy | None = None) -> None:
        self._config = config
        self._checkpoint = None
        if config.checkpoint or config.run:  # Only checkpoints need torch, which is slow to import.
            from probes.workflows.checkpoints import checkpoint_policy, find_final
            from probes.workflows.default_tasks import with_default_tasks

            self._checkpoint = checkpoint = find_final(config)
            self.plan = self.plan_of(with_default_tasks(config, checkpoint, config.output))
            self.replicas = [checkpoint_policy(config, checkpoint)]
            return
        self.plan = config.plan()
        if policy is not None and config.policy != PolicyConfig(name="checkpoint", chunk=None):
            raise InputError("The policy.* keys do not apply to your own policy. Leave them out.")
        self.replicas = _make_replicas(config, self.plan.protocol) if policy is None else [policy]

    @property
    def step(self) -> int | None:
        return self._checkpoint.header.step if self._checkpoint else None

    def plan_of(self, config: Evaluation) -> Plan:
        return config.plan(
            self._checkpoint.header.recipe["benchmark"] if self._checkpoint else None
        )

    def job(self, plan: Plan, folder: Path, config: EvalConfig | None = None) -> RunJob:
        """`config` may have other conventions or another chunk than the subject's own."""
        config = config or self._config
        if self._checkpoint is None:
            is_lerobot = isinstance(config.policy, LeRobotConfig)
            device = getattr(self.replicas[0], "device", None) if is_lerobot else None
            return RunJob(folder, plan, self.replicas, config, device)
        from probes.workflows.checkpoints import checkpoint_job

        return checkpoint_job(config, plan, self._checkpoint, folder)

    def play(self, plan: Plan, folder: Path, rule: Stopping | None = None) -> RunSummary:
        """One run, on workers of its own. Raises `MachineryError` if episodes are left pending."""
        job, options = self.job(plan, folder), self._config.pool_options()
        with Engine(plan.protocol, replace(options, revisits=rule is not None)) as engine:
            summary = play_run(job, engine, rule, "Evaluating")
        if self._checkpoint:
            from probes.workflows.checkpoints import warn_of_other_rendering

            warn_of_other_rendering(self._checkpoint, folder)
        return summary


def play_run(
    job: RunJob, engine: Engine, rule: Stopping | None, label: str, sibling: Run | None = None
) -> RunSummary:
    """Play to the end, or with a `rule` until it decides."""
    if rule is None:
        return require_complete(job.run(engine, label, sibling))
    summary = run_until_decided(job, engine, rule, label, sibling)
    return summary if summary.sequential else require_complete(summary)


def require_one_policy(config: EvalConfig, policy: Policy | None) -> None:
    builtin = None if config.policy.name == "checkpoint" else config.policy.name
    if sum(source is not None for source in (config.checkpoint, config.run, builtin, policy)) != 1:
        raise InputError("Give exactly one of checkpoint=FILE, run=DIR and policy=NAME.")
    policy_config = config.policy
    if config.cluster and isinstance(policy_config, LeRobotConfig):
        raise InputError("policy=lerobot runs on one machine. Leave out cluster=.")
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


def _make_replicas(job: Evaluation, protocol: Protocol) -> Sequence[Policy]:
    """The replicas of any policy that a config can name, except a checkpoint."""
    config = job.policy
    if isinstance(config, OpenLoopConfig):
        from probes.workflows.open_loop import open_loop_policy  # The readers are slow to import.

        return [open_loop_policy(job, config)]
    if isinstance(config, LeRobotConfig):
        from probes.policies.foreign.lerobot import LeRobotPolicy

        return [LeRobotPolicy(config, job.device, job.exact)]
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
