"""How long work will take on this machine, from a few seconds of the real simulator and model."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import fmean

import torch

from probes.envs import Progress, Protocol
from probes.models.backbones import load_pretrained
from probes.models.devices import pick_device
from probes.models.encoder import ImageEncoder
from probes.models.probe import Probe
from probes.models.spec import ProbeSpec, Scaling
from probes.rollout.engine import Engine
from probes.rollout.plan import Plan
from probes.rollout.pool import PoolOptions
from probes.workflows.config import TrainConfig

_CONTROL_STEPS = 20
_OBSERVATIONS = 4
_REPEATS = 3
_BACKWARD = 3  # Forward passes that a pass there and back is worth.


@dataclass(frozen=True)
class SimulatorPace:
    """One worker's seconds. `solved_in` is the share of the horizon that a success takes."""

    reset: float
    step: float
    observation: float
    solved_in: float
    workers: int

    def seconds(self, plan: Plan, chunk: float, answer: float) -> tuple[float, float]:
        """If every episode succeeds, and if none does. The policy takes `answer` for a chunk."""
        steps = fmean(task.horizon for task in plan.tasks)
        whole = steps * (self.step + (self.observation + answer) / chunk)
        share = self.solved_in if plan.protocol.success_rule == "any_step" else 1
        least, most = (plan.size * (self.reset + s * whole) / self.workers for s in (share, 1))
        return least, most


@dataclass(frozen=True)
class ModelPace:
    """The seconds to encode one observation, and for an optimiser step of one probe."""

    encoding: float
    training_step: float


def time_simulator(plan: Plan, options: PoolOptions) -> SimulatorPace:
    task, cameras = plan.tasks[0], [camera.name for camera in plan.protocol.cameras]
    with Engine(plan.protocol, replace(options, cluster=None)) as engine:
        for _ in range(2):  # The first builds the scene.
            start: Progress = engine.call("start", episode=plan.episodes[0], cameras=cameras)
        if scripted := task.has_expert and not task.subtasks:
            end: Progress = engine.call("advance_expert", steps=task.horizon)
        else:
            end = engine.call(
                "advance", chunk=engine.call("idle_action")[None].repeat(_CONTROL_STEPS, 0)
            )
        return SimulatorPace(
            reset=start.seconds["reset"],
            step=end.seconds["physics"] / max(1, end.steps),
            observation=start.seconds["rendering"],
            solved_in=end.steps / task.horizon if scripted else 0.5,
            workers=engine.pool.size,
        )


def time_model(config: TrainConfig, protocol: Protocol) -> ModelPace:
    model, trainer, device = config.model, config.trainer, pick_device(config.device)
    encoder = None
    if model.image:
        backbone = load_pretrained(model.backbone, model.layers, model.image_size)
        encoder = ImageEncoder(backbone, model)
    spec = ProbeSpec(
        config=model,
        architecture=None,
        cameras=[camera.name for camera in protocol.cameras],
        tasks=["any"],
        proprioception=_unscaled(len(protocol.proprioception)),
        actions=_unscaled(protocol.action_space.width),
    )
    probe = Probe(spec, encoder).to(device)
    shapes = ((_OBSERVATIONS, camera.height, camera.width, 3) for camera in protocol.cameras)
    frames = [torch.zeros(shape, dtype=torch.uint8, device=device) for shape in shapes]
    with torch.no_grad():
        encoding = _time(lambda: probe.encode(frames)) / _OBSERVATIONS
        features = probe.encode(frames)

    size = trainer.batch_size
    batch = None if features is None else features[:1].repeat(size, 1, 1)
    task = torch.zeros(size, dtype=torch.long, device=device)
    proprioception = torch.zeros(size, len(protocol.proprioception), device=device)
    optimizer = torch.optim.AdamW(probe.parameters(), fused=True)

    def step_the_head() -> torch.Tensor:
        loss: torch.Tensor = probe(batch, task, proprioception).mean()
        loss.backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        optimizer.zero_grad()
        return loss

    passes = _BACKWARD if not model.frozen else int(trainer.augment)
    return ModelPace(encoding, _time(step_the_head) + passes * size * encoding / trainer.devices)


def _unscaled(width: int) -> Scaling:
    return Scaling(mean=[0.0] * width, std=[1.0] * width)


def _time(work: Callable[[], torch.Tensor | None]) -> float:
    times = []
    for _ in range(1 + _REPEATS):
        if (result := work()) is not None:
            result.sum().item()  # Waits for the device.
        times.append(time.perf_counter())
    return (times[-1] - times[0]) / _REPEATS
