"""Evaluating a training's checkpoints, after it or while it runs, and logging their scores."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from probes.envs import InputError
from probes.models.checkpoint import list_checkpoints, open_checkpoint
from probes.records import run as run_files
from probes.records import sweep as sweep_files
from probes.records.summary import RunSummary, summarize_run
from probes.records.sweep_summary import SweepSummary
from probes.rollout.plan import Plan
from probes.system.children import child
from probes.system.errors import MachineryError
from probes.system.files import read_json
from probes.training.tracking import Tracker
from probes.workflows.config import TrainConfig
from probes.workflows.sweep import Sweep, follow_training

log = logging.getLogger(__name__)

_POLL_SECONDS = 2


class Scoring:
    """Scores the checkpoints of a training folder, whose lock the caller holds."""

    def __init__(self, config: TrainConfig, plan: Plan, tracker: Tracker) -> None:
        self._config = config
        self._plan = plan
        self._tracker = tracker
        self._logged: set[Path] = set()
        self._last_poll = 0.0

    @contextmanager
    def beside_training(self) -> Iterator[Callable[[], None]]:
        """With `evaluate_early`, evaluate during the block. Yield a function that logs new scores.

        The evaluation gets its own process, because torch's settings and the GIL are shared in one.
        """
        if not self._config.evaluate_early:
            yield lambda: None
            return
        with child(_follow, self._config, self._plan) as follower:
            yield self._log_finished
            while follower.poll() is None:
                self._log_finished()
                time.sleep(0.1)

    def finish(self) -> SweepSummary:
        """Evaluate every checkpoint that has no complete run yet."""
        checkpoints = [open_checkpoint(path) for path in list_checkpoints(self._config.output)]
        summary = Sweep(self._config, self._plan, checkpoints).run(self._log)
        self._tracker.log_sweep(summary)
        return summary

    def _log_finished(self) -> None:
        if time.monotonic() - self._last_poll < _POLL_SECONDS:
            return
        self._last_poll = time.monotonic()
        for path in (self._config.output / sweep_files.RUNS).glob(f"*/{run_files.SUMMARY}"):
            if path.parent not in self._logged and read_json(path)["complete"]:
                run = run_files.read_run(path.parent)
                self._log(run.record.method.model_dump()["step"], summarize_run(run), run.folder)

    def _log(self, step: int, summary: RunSummary, folder: Path) -> None:
        if folder not in self._logged:
            self._logged.add(folder)
            self._tracker.log_run(step, summary, folder)


def _follow(config: TrainConfig, plan: Plan) -> None:
    try:
        follow_training(config, plan)
    except (InputError, MachineryError, OSError) as error:
        log.warning("The checkpoints will be evaluated after the training. %s", error)
