"""Evaluating a training's checkpoints, after it or beside it, and logging their scores."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from probes.envs import InputError
from probes.models.checkpoint import list_checkpoints, open_checkpoint
from probes.records import run as run_files
from probes.records import sweep as sweep_files
from probes.records.summary import RunSummary, SweepSummary, summarize_run
from probes.rollout.plan import Plan
from probes.system.children import child
from probes.system.errors import MachineryError
from probes.system.files import read_json
from probes.training.tracking import Tracker
from probes.workflows.config import TrainConfig
from probes.workflows.sweep import Sweep, follow_training

log = logging.getLogger(__name__)

_LOOK_EVERY_SECONDS = 2


class Scoring:
    """The caller holds the training folder's lock."""

    def __init__(self, config: TrainConfig, plan: Plan, tracker: Tracker) -> None:
        self._config = config
        self._plan = plan
        self._tracker = tracker
        self._logged: set[Path] = set()
        self._looked = 0.0

    @contextmanager
    def beside_training(self) -> Iterator[Callable[[], None]]:
        """Gives what the training should call now and then, to have new scores logged.

        In another process, as torch's settings are global, and the two would share one GIL.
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
        """Evaluate all that is left."""
        checkpoints = [open_checkpoint(path) for path in list_checkpoints(self._config.output)]
        summary = Sweep(self._config, self._plan, checkpoints).run(self._log)
        self._tracker.log_sweep(summary)
        return summary

    def _log_finished(self) -> None:
        if time.monotonic() - self._looked < _LOOK_EVERY_SECONDS:
            return
        self._looked = time.monotonic()
        for path in (self._config.output / sweep_files.RUNS).glob(f"*/{run_files.SUMMARY}"):
            if path.parent not in self._logged and read_json(path)["complete"]:
                run = run_files.read_run(path.parent)
                self._log(run.record.method.model_dump()["step"], summarize_run(run), run.folder)

    def _log(self, step: int, summary: RunSummary, folder: Path) -> None:
        if folder not in self._logged:
            self._logged.add(folder)
            videos = sorted((folder / run_files.VIDEOS).glob("*.mp4"))
            self._tracker.log_checkpoint(step, summary, videos)


def _follow(config: TrainConfig, plan: Plan) -> None:
    try:
        follow_training(config, plan)
    except (InputError, MachineryError, OSError) as error:
        log.warning("The checkpoints will be evaluated after the training. %s", error)
