"""Finding out, before any training, whether the jobs can run and what they will cost."""

import math
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from job_queue import Job
from timing import in_new_process

from probes import InputError, TrainConfig
from probes.data.samples import Samples, choose_demos
from probes.models.backbones import load_pretrained
from probes.models.checkpoint import list_checkpoints
from probes.models.devices import pick_device
from probes.models.encoder import ImageEncoder
from probes.models.probe import members
from probes.policies.builtin import RandomPolicy
from probes.records.run import read_run
from probes.rollout.engine import Engine
from probes.rollout.plan import make_plan
from probes.system.files import cache_folder
from probes.training.datamodule import Batches
from probes.training.fit import new_probe
from probes.workflows.demos import find_importer, get_demos
from probes.workflows.runs import RunJob, require_complete
from probes.workflows.train import explaining_lack_of_memory

_TIMED_STEPS = 3
# While it is replaced, the latest checkpoint is there twice, each with AdamW's two moments.
_OPTIMISER_COPIES = 4


@dataclass(frozen=True)
class Pace:
    """The seconds for an optimiser step and for one worker's control step, and a model's size."""

    training_step: float
    control_step: float
    model_bytes: int
    renderer: str


def check(jobs: Sequence[Job], device: str) -> Pace:
    """Read every demo, roll out one episode, and time a few optimiser steps."""
    configs = list({job.config.benchmark.name: job.config for job in jobs}.values())
    importers = [find_importer(config, config.demo_plan()) for config in configs]
    demo_bytes = sum(importer.bytes_needed() for importer in importers if importer)
    _say(f"Demos still to import: {demo_bytes / 1e9:.1f} GB in {cache_folder()}")
    _require_room(cache_folder(), demo_bytes)
    for config in configs:
        store = get_demos(config, config.demo_plan())
        fewest = min(Counter(demo.task for demo in store.demos).values())
        _say(f"{config.benchmark.name}: {len(store.demos)} demos, at least {fewest} of each task")
    control_step, renderer = _time_rollout(configs[0])
    # The process's end gives the GPU's memory back.
    training_step, model_bytes = in_new_process(_time_training, configs[0], device)
    return Pace(training_step, control_step, model_bytes, renderer)


def estimate(jobs: Sequence[Job], pace: Pace, devices: int, workers: int) -> None:
    training = rollouts = disk = 0.0
    for job in jobs:
        config, plan = job.config, job.config.plan()
        checkpoints = math.ceil(config.trainer.steps / config.trainer.checkpoint_every)
        training += config.trainer.steps * pace.training_step
        steps = checkpoints * plan.episodes_per_task * sum(task.horizon for task in plan.tasks)
        rollouts += steps * pace.control_step / (config.workers or workers)
        if left := checkpoints - len(list_checkpoints(job.folder)):
            disk += (left + _OPTIMISER_COPIES) * pace.model_bytes
    hours = 3600 * min(devices, len(jobs))
    _say(f"Checkpoints still to write: {disk / 1e9:.1f} GB")
    _say(
        f"{len(jobs)} jobs from their start: about {training / hours:.1f} hours of training, and "
        f"{rollouts / hours:.1f} of rollouts if no episode ends early"
    )
    _require_room(jobs[0].folder, disk)


def _time_rollout(config: TrainConfig) -> tuple[float, str]:
    protocol = config.plan().protocol
    plan = make_plan(protocol, tasks=[config.plan().tasks[0].name], episodes=1)
    policy = RandomPolicy(protocol.action_space, config.model.chunk)
    with (
        tempfile.TemporaryDirectory() as folder,
        Engine(protocol, replace(config.pool_options(), workers=1)) as engine,
    ):
        engine.first_observation(plan.episodes[0], [protocol.cameras[0].name])  # Builds the scene.
        job = RunJob(Path(folder), plan, [policy], config.model_copy(update={"videos": 0}))
        require_complete(job.run(engine, "Trying an episode"))
        (outcome,) = read_run(Path(folder)).outcomes.values()
        renderer = engine.describe()["renderer"]
    _say(
        f"One episode of {outcome.steps} steps took {outcome.seconds:.1f} s on {renderer['device']}"
    )
    return outcome.seconds / outcome.steps, renderer["backend"]


def _time_training(config: TrainConfig, device_name: str) -> tuple[float, int]:
    model, plan, device = config.model, config.demo_plan(), pick_device(device_name)
    store = get_demos(config, plan, try_simulator=False)
    demos = choose_demos(store, [task.name for task in plan.tasks], config.data.demos)
    samples = Samples(store, demos, model.chunk, config.data.padding)
    encoder = None
    if model.image:
        encoder = ImageEncoder(
            load_pretrained(model.backbone, model.layers, model.image_size), model
        )
    with explaining_lack_of_memory():
        (probe,) = members(new_probe(model, encoder, samples, config.seed).to(device).train())
        optimizer = torch.optim.AdamW(probe.parameters(), fused=True)
        indices = np.arange(config.trainer.batch_size) % len(samples)
        batch, times = Batches(samples, probe.spec.cameras, None)[indices], []
        for _ in range(1 + _TIMED_STEPS):
            features = probe.encode([frames.to(device) for frames in batch.cameras])
            loss = probe(features, batch.task.to(device), batch.proprioception.to(device)).mean()
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            loss.item()  # Waits for the device.
            times.append(time.monotonic())
    return (times[-1] - times[0]) / _TIMED_STEPS, sum(p.nbytes for p in probe.parameters())


def _require_room(folder: Path, needed: float) -> None:
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if needed > (free := shutil.disk_usage(existing).free):
        raise InputError(
            f"{existing} has {free / 1e9:.1f} GB free, and {needed / 1e9:.1f} GB are needed. "
            "Demos go to MANIPAUDIT_CACHE, and checkpoints to --output."
        )


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
