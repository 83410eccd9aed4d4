"""Logging to wandb: offline unless the user has logged in, and never with a prompt.

wandb is imported only once it is needed, so that a disabled logger works without it.
"""

import logging
import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from probes.envs import InputError
from probes.records import run as run_files
from probes.records.summary import RunSummary
from probes.records.sweep_summary import SweepSummary
from probes.system.errors import one_line
from probes.training.config import LoggerConfig

if TYPE_CHECKING:
    import wandb

log = logging.getLogger(__name__)

Mode = Literal["online", "offline", "disabled"]

EVAL_PREFIX = "eval"

# wandb drops what is logged for a step before its latest, so checkpoints have an axis of their own.
_CHECKPOINT_AXIS = "checkpoint_step"
# By default wandb waits 90 seconds for its server at the start, and for ever at the end.
_SECONDS = {"init_timeout": 30.0, "finish_timeout": 300.0}


class Tracker:
    """With no `run`, it logs nothing. The keys of an evaluation begin with `prefix`."""

    def __init__(self, run: "wandb.Run | None", prefix: str = EVAL_PREFIX) -> None:
        self.run = run
        self._prefix = prefix
        self._axis = _CHECKPOINT_AXIS if prefix == EVAL_PREFIX else f"{prefix}/{_CHECKPOINT_AXIS}"
        if run:  # The run may be the user's, with other keys under this prefix.
            for key in ("score", "errors", "episodes", "task/*", "video/*"):
                run.define_metric(f"{prefix}/{key}", step_metric=self._axis)

    def log_run(
        self, step: int | None, summary: RunSummary, folder: Path, commit: bool = True
    ) -> None:
        """Log a finished run's scores and videos. Checkpoints may come in any order."""
        if not self.run:
            return
        import wandb

        videos = sorted((folder / run_files.VIDEOS).glob("*.mp4"))
        values = {
            "score": summary.score,
            "errors": summary.errors,
            "episodes": summary.episodes,
            **{f"task/{task.task}": task.score for task in summary.tasks},
            **{f"video/{path.stem}": wandb.Video(path, format="mp4") for path in videos},
        }
        prefixed = {f"{self._prefix}/{key}": value for key, value in values.items()}
        self.run.log({self._axis: step or 0, **prefixed}, commit=commit)

    def log_summary(self, values: Mapping[str, Any]) -> None:
        if self.run:
            self.run.summary.update(dict(values))

    def log_sweep(self, summary: SweepSummary) -> None:
        if summary.cross_fitted:
            self.log_summary({"cross_fitted/score": summary.cross_fitted.score})
        for name, chosen in (("final", summary.final), ("best", summary.best)):
            if chosen:
                self.log_summary({f"{name}/step": chosen.step, f"{name}/score": chosen.score})

    def log_report(
        self, tables: Mapping[str, tuple[Sequence[str], list[list[Any]]]], files: Sequence[Path]
    ) -> None:
        """Log tables, each given as (headings, rows), and upload the files as one artifact."""
        if not self.run:
            return
        import wandb

        logged = {name: wandb.Table(list(names), rows) for name, (names, rows) in tables.items()}
        self.run.log({f"report/{name}": table for name, table in logged.items()})
        artifact = wandb.Artifact("report", type="report")
        for path in files:
            artifact.add_file(str(path))
        self.run.log_artifact(artifact)


def choose_mode(config: LoggerConfig) -> Mode:
    if config.mode in ("offline", "disabled"):
        return config.mode
    preferred = os.environ.get("WANDB_MODE")
    if config.mode == "auto" and preferred == "disabled":
        return "disabled"
    import wandb

    preferred = preferred or wandb.setup().settings.mode  # As `wandb offline` may have set it.
    if config.mode == "auto" and preferred in ("offline", "dryrun", "disabled"):
        return "disabled" if preferred == "disabled" else "offline"
    try:
        if wandb.login(prompt=False, verify=False):
            return "online"
    except (wandb.Error, ValueError) as error:
        log.warning("wandb logs offline, as it could not log in. %s", one_line(error))
        return "offline"
    if config.mode == "online":
        log.warning("Nobody is logged in to wandb, so it logs offline. Run `wandb login`.")
    return "offline"


@contextmanager
def tracking(
    config: LoggerConfig, folder: Path, run_id: str, settings: dict[str, Any]
) -> Iterator[Tracker]:
    """A wandb run in `folder`. A resumed job passes the same id, and so continues its run."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    try:
        run = _start(config, folder, run_id, settings)
    except ValueError as error:
        raise _refusal(error) from error
    if run is None:
        yield Tracker(None)
        return
    exit_code = 1
    try:
        run.define_metric("train/*", step_metric="trainer/global_step")
        yield Tracker(run)
        exit_code = 0
    finally:
        run.finish(exit_code=exit_code)


def _start(
    config: LoggerConfig, folder: Path, run_id: str, settings: dict[str, Any]
) -> "wandb.Run | None":
    if (mode := choose_mode(config)) == "disabled":
        return None
    import wandb

    users = wandb.setup().settings.model_fields_set
    timeouts: dict[str, Any] = {key: _SECONDS[key] for key in _SECONDS.keys() - users}

    def start(mode: Mode, run_id: str) -> wandb.Run:
        return wandb.init(
            mode=mode,
            dir=folder,
            id=run_id,
            resume="allow" if mode == "online" else None,
            reinit="create_new",
            project=config.project,
            entity=config.entity,
            name=config.name or folder.resolve().name,
            config=settings,
            settings=wandb.Settings(console="off", quiet=True, **timeouts),
        )

    try:
        return start(mode, run_id)
    except wandb.Error as online_error:
        try:  # The attempt that failed still holds the first id.
            run = start("offline", uuid.uuid4().hex[:12])
        except wandb.Error as error:
            raise _refusal(error) from error
        log.warning("wandb logs offline, as it could not start online. %s", one_line(online_error))
        return run


def _refusal(error: Exception) -> InputError:
    return InputError(
        f"wandb cannot start ({one_line(error)}). Check the logger.* settings and the "
        "WANDB_* variables."
    )
