"""Evaluating a policy, a checkpoint or all the checkpoints of a training."""

from contextlib import ExitStack
from pathlib import Path

from probes.policies.base import Policy
from probes.records.run import read_run
from probes.records.summary import RunSummary
from probes.records.sweep_summary import Summary
from probes.system.files import fingerprint
from probes.training.tracking import Tracker, tracking
from probes.workflows.config import EvalConfig
from probes.workflows.early_stopping import plan_against_baseline
from probes.workflows.subject import Subject, require_one_policy
from probes.workflows.working_folder import with_absolute_paths


def evaluate(config: EvalConfig, policy: Policy | None = None) -> Summary:
    """Evaluate what `config` names, or else `policy`, into `config.output`, and summarise it.

    Raises `MachineryError` if episodes are left pending. Call it again to resume.
    """
    require_one_policy(config, policy)
    with with_absolute_paths(config, policy) as job, ExitStack() as stack:
        scores = _ScoreLog(job, stack)
        if job.run and not job.stop_early:
            from probes.workflows.sweep import evaluate_training  # torch takes seconds to import.

            sweep = evaluate_training(job, scores.add)
            scores.tracker.log_sweep(sweep)
            return sweep
        subject = Subject(job, policy)
        plan, rule = subject.plan, None
        if job.stop_early:
            plan, rule = plan_against_baseline(job, plan)
        summary = subject.play(plan, job.output, rule)
        scores.add(subject.step, summary, job.output)
        return summary


class _ScoreLog:
    """wandb starts at the first finished run, so that refused input leaves no wandb run behind."""

    def __init__(self, config: EvalConfig, stack: ExitStack) -> None:
        self._logger = config.logger
        self._output = config.output
        self._stack = stack
        self.tracker = Tracker(None)

    def add(self, step: int | None, summary: RunSummary, folder: Path) -> None:
        if self._logger:
            record = read_run(folder).record.model_dump()
            run_id = fingerprint([str(self._output.resolve()), record["created"]])
            # Not the whole method, as a class's arguments may hold a secret.
            keys = ("method", "benchmark", "condition", "split", "official", "overrides")
            settings = {key: getattr(summary, key) for key in keys}
            started = tracking(self._logger, self._output, run_id, settings)
            self.tracker, self._logger = self._stack.enter_context(started), None
        if decided := summary.sequential:
            self.tracker.log_summary({"decision": decided.decision, "episodes": decided.episodes})
        if summary.complete:  # A run that stopped early has no score of the protocol's.
            self.tracker.log_run(step, summary, folder)
