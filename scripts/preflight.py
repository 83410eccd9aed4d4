"""Checking before any training that the jobs can run, and estimating their disk space and time."""

import math
import shutil
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from job_queue import Job
from processes import in_new_process

from probes import InputError, TrainConfig
from probes.models.checkpoint import list_checkpoints
from probes.system.cache import cache_folder
from probes.workflows.demos import find_importer, get_demos
from probes.workflows.pace import Estimator

# While it is replaced, the latest checkpoint is there twice, each with AdamW's two moments.
_OPTIMISER_COPIES = 4


def check(jobs: Sequence[Job], devices: Sequence[str], workers: int) -> str:
    """Read every demo, and time the simulator and the model. Return the renderer that works."""
    configs = [job.config for job in jobs]
    _import_demos(list({config.benchmark.name: config for config in configs}.values()))
    as_run = [
        config.model_copy(update={"device": devices[0], "workers": config.workers or workers})
        for config in configs
    ]
    # In a process of its own, whose end frees the GPU's memory for the jobs.
    return in_new_process(_estimate, as_run, len(devices))


def _import_demos(configs: Sequence[TrainConfig]) -> None:
    importers = [find_importer(config.data, config.demo_plan()) for config in configs]
    demo_bytes = sum(importer.bytes_needed() for importer in importers if importer)
    _say(f"Demos still to import: {demo_bytes / 1e9:.1f} GB in {cache_folder()}")
    _require_room(cache_folder(), demo_bytes)
    for config in configs:
        store = get_demos(config, config.demo_plan())
        fewest = min(Counter(demo.task for demo in store.demos).values())
        _say(f"{config.benchmark.name}: {len(store.demos)} demos, at least {fewest} of each task")


def _estimate(configs: Sequence[TrainConfig], devices: int) -> str:
    estimator = Estimator()
    pace = estimator.simulator(configs[0], configs[0].plan())
    _say(f"A control step takes {pace.step:.3f} s, and rendering {pace.observation:.3f} s")
    training, rollouts, disk = np.zeros(2), np.zeros(2), 0
    for config in configs:
        checkpoints = math.ceil(config.trainer.steps / config.trainer.checkpoint_every)
        training += estimator.training(config)
        rollouts += checkpoints * estimator.rollouts(config, config.plan(), config)
        if unwritten := checkpoints - len(list_checkpoints(config.output)):
            disk += (unwritten + _OPTIMISER_COPIES) * estimator.model(config).weight_bytes
    training_hours, rollout_hours = (
        "{:.1f} to {:.1f}".format(*seconds / 3600 / devices) for seconds in (training, rollouts)
    )
    _say(f"Checkpoints still to write: {disk / 1e9:.1f} GB")
    _say(f"{training_hours} hours of training left, and {rollout_hours} hours of rollouts in all")
    _require_room(configs[0].output, disk)
    return str(pace.simulator["renderer"]["backend"])


def _require_room(folder: Path, needed: float) -> None:
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if needed > (free := shutil.disk_usage(existing).free):
        raise InputError(
            f"{existing} has {free / 1e9:.1f} GB free, and {needed / 1e9:.1f} GB are needed. "
            "Demos go to MANIPAUDIT_CACHE, and checkpoints to --output."
        )


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
