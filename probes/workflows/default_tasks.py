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

    A folder that has been started keeps its tasks. In a new one, `run=` gets the tasks that were
    trained. `checkpoint=` gets them only if it cannot run every task of the benchmark.
    """
    if config.tasks is not None:
        return config
    full_plan = config.plan(checkpoint.header.recipe["benchmark"])
    names = _recorded_tasks(folder)
    if not names:
        if config.run is None:
            with suppress(InputError):  # If the tasks are not its cause, it is raised again later.
                checkpoint_job(config, full_plan, checkpoint, folder)
                return config
        names = checkpoint.header.recipe["tasks"]
    # Another benchmark or condition may have only some of these tasks, or none.
    tasks = [task.name for task in full_plan.tasks if task.name in names]
    return config.model_copy(update={"tasks": tasks or None})


def _recorded_tasks(folder: Path) -> list[str]:
    if (folder / sweep_files.MANIFEST).exists():
        return list(sweep_files.read_sweep(folder).evaluation.get("plan", {}).get("episodes", ()))
    if (folder / run_files.MANIFEST).exists():
        return list(run_files.read_run(folder).record.plan.episodes)
    return []
