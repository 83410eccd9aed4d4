"""Which tasks a checkpoint is evaluated on when the user gives no `tasks=`."""

from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from probes.envs import InputError
from probes.models.checkpoint import Checkpoint
from probes.records import run as run_files
from probes.records import sweep as sweep_files
from probes.workflows.checkpoints import checkpoint_job
from probes.workflows.config import EvalConfig

Config = TypeVar("Config", bound=EvalConfig)


def with_default_tasks(config: Config, checkpoint: Checkpoint, folder: Path) -> Config:
    """Fill in `config.tasks`, unless the user gave them. `folder` is where the run or sweep goes.

    `run=` gets the tasks that were trained. `checkpoint=`, or a run on another benchmark, gets them
    only if the model cannot run every task. A folder that was started on every task keeps those.
    """
    if config.tasks is not None:
        return config
    recipe = checkpoint.header.recipe
    full_plan = config.plan(recipe["benchmark"])
    names = [task.name for task in full_plan.tasks]
    if _recorded_tasks(folder) == names:
        return config
    if config.run is None or full_plan.protocol.benchmark != recipe["benchmark"]["name"]:
        with suppress(InputError):  # If the tasks are not its cause, it is raised again later.
            checkpoint_job(config, full_plan, checkpoint, folder)
            return config
    # Another benchmark or condition may have only some of the trained tasks, or none.
    return config.model_copy(update={"tasks": [n for n in names if n in recipe["tasks"]] or None})


def _recorded_tasks(folder: Path) -> list[str]:
    if (folder / sweep_files.MANIFEST).exists():
        return list(sweep_files.read_sweep(folder).evaluation.get("plan", {}).get("episodes", ()))
    if (folder / run_files.MANIFEST).exists():
        return list(run_files.read_run(folder).record.plan.episodes)
    return []
