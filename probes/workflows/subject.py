"""One policy of any kind, built once for a command that plays several runs with it."""

from collections.abc import Sequence
from pathlib import Path

from probes.policies.base import Policy
from probes.rollout.plan import Plan
from probes.workflows.config import EvalConfig
from probes.workflows.evaluate import make_replicas, require_plain_keys
from probes.workflows.runs import RunJob


class Subject:
    """`plan` is the one that `eval` would run with this config."""

    replicas: Sequence[Policy]

    def __init__(self, config: EvalConfig, policy: Policy | None = None) -> None:
        self._config = config
        self._checkpoint = None
        if config.checkpoint or config.run:  # Only checkpoints need torch, which is slow to import.
            from probes.workflows.checkpoints import checkpoint_policy, find_final
            from probes.workflows.default_tasks import with_default_tasks

            self._checkpoint = checkpoint = find_final(config)
            job = with_default_tasks(config, checkpoint, config.output)
            self.plan = job.plan(checkpoint.header.recipe["benchmark"])
            self.replicas = [checkpoint_policy(config, checkpoint)]
        else:
            require_plain_keys(config, policy)
            self.plan = config.plan()
            self.replicas = [policy] if policy else make_replicas(config, self.plan.protocol)

    def job(self, plan: Plan, folder: Path, config: EvalConfig | None = None) -> RunJob:
        """`config` may have other conventions or another chunk than the subject's own."""
        config = config or self._config
        if self._checkpoint is None:
            return RunJob(folder, plan, self.replicas, config)
        from probes.workflows.checkpoints import checkpoint_job

        return checkpoint_job(config, plan, self._checkpoint, folder)
