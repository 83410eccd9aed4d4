"""How long work will take on this machine, from a few seconds of the real simulator and model."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, Self

import numpy as np
import numpy.typing as npt
import torch

from probes.envs import Progress, Protocol
from probes.models.base import find_model
from probes.models.batch import Batch
from probes.models.checkpoint import list_checkpoints, open_checkpoint
from probes.models.devices import pick_device
from probes.models.encoder import load_encoder
from probes.models.views import ViewComparer
from probes.rollout.engine import Engine
from probes.rollout.plan import Plan
from probes.rollout.pool import PoolOptions
from probes.system.files import fingerprint, plain
from probes.workflows.collect import count_uncached
from probes.workflows.config import InspectConfig, ProximityConfig, TrainConfig
from probes.workflows.job_config import Evaluation, SimulatorJob
from probes.workflows.train import explaining_lack_of_memory

Seconds = npt.NDArray[np.float64]  # The least and the most.

_IDLE_STEPS = 20
_SMALL_BATCH = 4
_SLOW_SECONDS = 0.5
_REPEATS = 3
_USUAL_DEMOS = 50  # For each task, in a data set that has not been read yet.
_USUAL_CHUNK = 5
_MARGIN = 2  # The timed task may be a short one, and batches must be loaded too.


@dataclass(frozen=True)
class SimulatorPace:
    """One worker's seconds. `solved_in` is the fraction of the horizon that a success takes."""

    reset: float
    step: float
    observation: float
    solved_in: float
    workers: int
    simulator: dict[str, Any]  # As the engine describes it.
    knows_poses: bool

    def seconds(self, plan: Plan, chunk: float, inference: float = 0) -> Seconds:
        """If every episode succeeds, and if none does. A chunk takes `inference` to predict."""
        steps = fmean(task.horizon for task in plan.tasks)
        episode = steps * (self.step + (self.observation + inference) / chunk)
        least = self.solved_in if plan.protocol.success_rule == "any_step" else 1
        return np.array([plan.size * (self.reset + s * episode) / self.workers for s in (least, 1)])


@dataclass(frozen=True)
class ModelPace:
    """The seconds for one observation and for one optimiser step, and the model's size."""

    inference: float
    training_step: float
    weight_bytes: int


class Estimator:
    """It times each simulator and each model once, however many jobs share it."""

    def __init__(self) -> None:
        self._simulators: dict[str, SimulatorPace] = {}
        self._models: dict[str, ModelPace] = {}
        self._counted_demos: set[str] = set()

    def rollouts(self, job: Evaluation, plan: Plan, training: TrainConfig | None) -> Seconds:
        """`training` makes the policy. Without one, the policy is taken to answer at once."""
        pace = self.simulator(job, plan)
        if job.policy.name in ("expert", "open_loop"):
            return _with_margin(pace.seconds(plan, np.inf)[0])
        if training is None:
            return pace.seconds(plan, job.policy.chunk or _USUAL_CHUNK)
        chunk = (job.policy.chunk or training.model.chunk) if training.model.image else np.inf
        return pace.seconds(plan, chunk, pace.workers * self.model(training).inference)

    def training(self, job: TrainConfig) -> Seconds:
        """The optimiser steps that are left, and the demos unless an earlier job needs them too."""
        saved = list_checkpoints(job.output)
        steps_left = job.trainer.steps - (open_checkpoint(saved[-1]).header.step if saved else 0)
        if steps_left <= 0:
            return np.zeros(2)
        seconds, plan = steps_left * self.model(job).training_step, job.demo_plan()
        if not saved and (key := job.data.model_dump_json()) not in self._counted_demos:
            self._counted_demos.add(key)
            pace = self.simulator(job, job.plan())
            if job.data.path is None:
                share = count_uncached(plan, job.data, pace.simulator) / plan.size
                seconds += share * pace.seconds(plan, job.data.stride)[0]
            if job.trainer.caches_features(job.model):
                steps = plan.size * pace.solved_in * fmean(task.horizon for task in plan.tasks)
                seconds += steps / job.data.stride * self.model(job).inference
        return _with_margin(seconds)

    def proximity(self, job: ProximityConfig) -> Seconds:
        plan = job.plan()
        pace, demos = self.simulator(job, plan), len(plan.tasks) * (job.data.demos or _USUAL_DEMOS)
        comparer = ViewComparer(job.backbone, pick_device(job.device))
        view = [np.zeros((c.height, c.width, 3), np.uint8) for c in plan.protocol.cameras]
        encoding = (plan.size + 2 * demos) * _time(lambda: comparer.encode(view))
        rendering = (plan.size + demos) * (pace.reset + pace.observation) / pace.workers
        return _with_margin(encoding + rendering)

    def inspection(self, job: InspectConfig) -> Seconds:
        """With nothing in the cache. Without the objects' poses, it waits for the whole horizon."""
        plan = job.plan()
        pace, horizon = self.simulator(job, plan), fmean(task.horizon for task in plan.tasks)
        steps = plan.protocol.control_hz if pace.knows_poses else horizon
        return _with_margin(plan.size * (pace.reset + steps * pace.step) / pace.workers)

    def simulator(self, job: SimulatorJob, plan: Plan) -> SimulatorPace:
        key = fingerprint(plain([plan.protocol.benchmark, plan.protocol.overrides]))
        if key not in self._simulators:
            self._simulators[key] = _time_simulator(plan, job.pool_options())
        return self._simulators[key]

    def model(self, job: TrainConfig) -> ModelPace:
        key = fingerprint([job.model.model_dump(), job.trainer.augment, job.tasks])
        if key not in self._models:
            with explaining_lack_of_memory():
                self._models[key] = _time_model(job)
        return self._models[key]


def _with_margin(seconds: float) -> Seconds:
    return np.array([seconds, _MARGIN * seconds])


def _time_simulator(plan: Plan, options: PoolOptions) -> SimulatorPace:
    task, cameras = plan.tasks[0], [camera.name for camera in plan.protocol.cameras]
    with Engine(plan.protocol, replace(options, cluster=None)) as engine:
        for _ in range(2):  # The first start also builds the scene.
            start: Progress = engine.call("start", episode=plan.episodes[0], cameras=cameras)
        if scripted := task.has_expert and not task.subtasks:
            end: Progress = engine.call("advance_expert", steps=task.horizon)
        else:
            end = engine.call(
                "advance", chunk=np.tile(engine.call("idle_action"), (_IDLE_STEPS, 1))
            )
        return SimulatorPace(
            reset=start.seconds["reset"],
            step=end.seconds["physics"] / max(1, end.steps),
            observation=start.seconds["rendering"],
            solved_in=end.steps / task.horizon if scripted else 0.5,
            workers=engine.pool.size,
            simulator=engine.describe(),
            knows_poses=bool(start.poses),
        )


def _time_model(job: TrainConfig) -> ModelPace:
    trainer, plan, device = job.trainer, job.plan(), pick_device(job.device)
    demos = _BlankDemos(plan.protocol, [plan.protocol.key_of(task) for task in plan.tasks])
    cameras = [camera.name for camera in plan.protocol.cameras]
    model_class, encoder = find_model(job.model), load_encoder(job.model)
    model = model_class.untrained(job.model, encoder, cameras, demos, job.seed).to(device)
    with torch.no_grad():
        small = demos.batch(_SMALL_BATCH).to(device)
        inference = _time(lambda: model.sample_actions(small)) / _SMALL_BATCH
        features = None
        if trainer.caches_features(job.model):
            features = model.image_encoders()[0](small.cameras)[:1]

    # A full batch shows whether a GPU has the memory, but a CPU could take minutes to encode one.
    full_size = trainer.batch_size // trainer.devices
    is_slow = device.type == "cpu" and features is None and inference * full_size > _SLOW_SECONDS
    size = min(full_size, _SMALL_BATCH) if is_slow else full_size
    batches = [part.batch(size, features).to(device) for part in model.training_sets(demos)]
    actions = torch.zeros(size, job.model.chunk, plan.protocol.action_space.width, device=device)
    optimizer = torch.optim.AdamW(model.train().parameters(), fused=True)

    def step() -> torch.Tensor:
        loss = torch.stack([model.compute_loss(batch, actions, trainer) for batch in batches]).sum()
        loss.backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        optimizer.zero_grad()
        return loss

    weight_bytes = sum(parameter.nbytes for parameter in model.parameters())
    return ModelPace(inference, _time(step) * full_size / size, weight_bytes)


@dataclass
class _BlankDemos:
    """Zeros in a protocol's shapes, so that a model can be timed before it has any demos."""

    protocol: Protocol
    task_table: list[str]

    def __len__(self) -> int:
        return 1

    def of_task(self, key: str) -> Self:
        return replace(self, task_table=[key])

    def proprioception(self, indices: Any) -> npt.NDArray[np.float32]:
        return np.zeros((len(indices), len(self.protocol.proprioception)), np.float32)

    def all_actions(self) -> npt.NDArray[np.float32]:
        return np.zeros((1, self.protocol.action_space.width), np.float32)

    def batch(self, size: int, features: torch.Tensor | None = None) -> Batch:
        rows, keys = np.arange(size), self.task_table[:1] * size
        shapes = [(size, c.height, c.width, 3) for c in self.protocol.cameras if features is None]
        frames = [torch.zeros(shape, dtype=torch.uint8) for shape in shapes]
        features = None if features is None else features.repeat(size, 1, 1)
        state = torch.from_numpy(self.proprioception(rows))
        return Batch(frames, state, keys, keys, seeds=rows, steps=rows, features=features)


def _time(work: Callable[[], torch.Tensor]) -> float:
    """The mean seconds for a call, after a first one that warms up."""
    times = []
    for _ in range(1 + _REPEATS):
        work().sum().item()  # Waits for the device.
        times.append(time.perf_counter())
    return (times[-1] - times[0]) / _REPEATS
