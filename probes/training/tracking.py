"""Logging to wandb: offline unless the user has logged in, and never with a prompt."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import wandb

from probes.envs import InputError
from probes.records.summary import RunSummary, SweepSummary
from probes.system.errors import one_line
from probes.training.config import LoggerConfig

log = logging.getLogger(__name__)

Mode = Literal["online", "offline", "disabled"]

# wandb drops what is logged for a step before its latest, so checkpoints have an axis of their own.
_CHECKPOINT_AXIS = "checkpoint_step"


class Tracker:
    def __init__(self, run: wandb.Run) -> None:
        self.run = run
        run.define_metric("train/*", step_metric="trainer/global_step")
        run.define_metric("eval/*", step_metric=_CHECKPOINT_AXIS)

    def log_checkpoint(self, step: int, summary: RunSummary, videos: Sequence[Path]) -> None:
        """Log a finished run's scores and videos. Checkpoints may come in any order."""
        self.run.log(
            {
                _CHECKPOINT_AXIS: step,
                "eval/score": summary.score,
                "eval/errors": summary.errors,
                **{f"eval/task/{task.task}": task.score for task in summary.tasks},
                **{f"eval/video/{path.stem}": wandb.Video(path, format="mp4") for path in videos},
            }
        )

    def log_sweep(self, summary: SweepSummary) -> None:
        if summary.cross_fitted:
            self.run.summary["cross_fitted/score"] = summary.cross_fitted.score
        for name, chosen in (("final", summary.final), ("best", summary.best)):
            if chosen:
                self.run.summary.update(
                    {f"{name}/step": chosen.step, f"{name}/score": chosen.score}
                )

    def log_report(
        self, tables: Mapping[str, tuple[Sequence[str], list[list[Any]]]], files: Sequence[Path]
    ) -> None:
        """Log tables, each given as (headings, rows), and upload the files as one artifact."""
        logged = {name: wandb.Table(list(names), rows) for name, (names, rows) in tables.items()}
        self.run.log({f"report/{name}": table for name, table in logged.items()})
        artifact = wandb.Artifact("report", type="report")
        for path in files:
            artifact.add_file(str(path))
        self.run.log_artifact(artifact)


def choose_mode(config: LoggerConfig) -> Mode:
    if config.mode in ("offline", "disabled"):
        return config.mode
    # wandb's own settings hold what WANDB_MODE or `wandb offline` asked for.
    preferred = wandb.setup().settings.mode
    if config.mode == "auto" and preferred in ("offline", "dryrun", "disabled"):
        return "disabled" if preferred == "disabled" else "offline"
    if wandb.login(prompt=False, verify=False):
        return "online"
    if config.mode == "online":
        log.warning("Nobody is logged in to wandb, so it logs offline. Run `wandb login`.")
    return "offline"


@contextmanager
def tracking(
    config: LoggerConfig, folder: Path, run_id: str, recipe: dict[str, Any]
) -> Iterator[Tracker]:
    """A wandb run in `folder`. A resumed training passes the same id, and so continues its run."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")

    def start(mode: Mode) -> wandb.Run:
        return wandb.init(
            mode=mode,
            dir=folder,
            id=run_id,
            resume="allow" if mode == "online" else None,
            reinit="create_new",
            project=config.project,
            entity=config.entity,
            name=config.name or folder.resolve().name,
            config=recipe,
            settings=wandb.Settings(console="off", quiet=True),
        )

    try:
        run = start(choose_mode(config))
    except (wandb.Error, ValueError) as online_error:
        try:
            run = start("offline")
        except (wandb.Error, ValueError) as error:
            raise InputError(
                f"wandb cannot start ({one_line(error)}). Check the logger.* settings and the "
                "WANDB_* variables."
            ) from error
        log.warning("wandb logs offline, as it could not start online. %s", one_line(online_error))
    exit_code = 1
    try:
        yield Tracker(run)
        exit_code = 0
    finally:
        run.finish(exit_code=exit_code)
