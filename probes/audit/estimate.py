"""What is left of each of an audit's steps, in episodes and in seconds."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from probes.audit.plan import Step
from probes.audit.reuse import has_same_evaluation
from probes.models.checkpoint import list_checkpoints, open_checkpoint
from probes.models.devices import pick_device
from probes.models.views import ViewComparer
from probes.records import run as run_files
from probes.rollout.plan import Plan
from probes.system.files import fingerprint, plain
from probes.workflows.config import Evaluation, ProximityConfig, TrainConfig
from probes.workflows.pace import ModelPace, SimulatorPace, time_model, time_simulator

_USUAL_DEMOS = 50  # Of each task, in a data set that has not been read yet.
_USUAL_CHUNK = 5
_START_UP = 10  # Seconds for a step's workers and their first scenes.
_LONGER_TASKS = 2  # The timed task may be a short one, and batches must be loaded too.


@dataclass(frozen=True)
class Estimate:
    """`seconds` are the least and the most."""

    episodes: int
    seconds: tuple[float, float]


def estimate(steps: Sequence[Step], done: set[str]) -> list[Estimate]:
    """It leaves out downloads, a cluster, and what a policy that is not ours takes to answer."""
    estimator = _Estimator({step.name: step for step in steps})
    return [Estimate(0, (0, 0)) if step.name in done else estimator.of(step) for step in steps]


class _Estimator:
    def __init__(self, steps: dict[str, Step]) -> None:
        self._steps = steps
        self._simulators: dict[str, SimulatorPace] = {}
        self._models: dict[str, ModelPace] = {}
        self._collected: set[str] = set()

    def of(self, step: Step) -> Estimate:
        job = step.job
        if isinstance(job, ProximityConfig):
            return Estimate(0, _total([self._proximity(job)]))
        episodes = _episodes_left(step)
        share = episodes / step.episodes
        parts = [share * np.array(self._rollouts(step, job, plan)) for plan in step.plans if share]
        if isinstance(job, TrainConfig) and not step.reuses:
            parts += self._training(job)
        return Estimate(episodes, _total(parts))

    def _rollouts(self, step: Step, job: Evaluation, plan: Plan) -> tuple[float, float]:
        pace = self._simulator(job, plan)
        trained = self._steps[step.follows].job if step.follows else job
        if job.policy.name == "expert":
            least, _ = pace.seconds(plan, np.inf, 0)
            return least, _LONGER_TASKS * least
        if not isinstance(trained, TrainConfig):
            return pace.seconds(plan, job.policy.chunk or _USUAL_CHUNK, 0)
        chunk = (job.policy.chunk or trained.model.chunk) if trained.model.image else np.inf
        return pace.seconds(plan, chunk, pace.workers * self._model(trained).encoding)

    def _training(self, job: TrainConfig) -> list[np.ndarray]:
        saved = list_checkpoints(job.output)
        left = job.trainer.steps - (open_checkpoint(saved[-1]).header.step if saved else 0)
        if left <= 0:
            return []
        model, plan = self._model(job), job.demo_plan()
        seconds = left * model.training_step * (len(plan.tasks) if job.model.per_task else 1)
        if not saved and (key := job.data.model_dump_json()) not in self._collected:
            self._collected.add(key)
            pace = self._simulator(job, job.plan())
            steps = plan.size * pace.solved_in * fmean(task.horizon for task in plan.tasks)
            seconds += steps / job.data.stride * model.encoding * job.model.frozen
            seconds += 0 if job.data.path else pace.seconds(plan, job.data.stride, 0)[0]
        return [np.array([seconds, _LONGER_TASKS * seconds])]

    def _proximity(self, job: ProximityConfig) -> np.ndarray:
        plan = job.plan()
        pace, demos = self._simulator(job, plan), len(plan.tasks) * (job.data.demos or _USUAL_DEMOS)
        comparer = ViewComparer(job.backbone, pick_device(job.device))
        view = [np.zeros((c.height, c.width, 3), np.uint8) for c in plan.protocol.cameras]
        comparer.encode(view)
        began = time.perf_counter()
        comparer.encode(view).sum().item()
        seconds = (plan.size + 2 * demos) * (time.perf_counter() - began)
        seconds += (plan.size + demos) * (pace.reset + pace.observation) / pace.workers
        return np.array([seconds, _LONGER_TASKS * seconds])

    def _simulator(self, job: Evaluation | ProximityConfig, plan: Plan) -> SimulatorPace:
        if (key := fingerprint(plain(plan.protocol.overrides))) not in self._simulators:
            self._simulators[key] = time_simulator(plan, job.pool_options())
        return self._simulators[key]

    def _model(self, job: TrainConfig) -> ModelPace:
        if (key := job.model.model_dump_json()) not in self._models:
            self._models[key] = time_model(job, job.plan().protocol)
        return self._models[key]


def _episodes_left(step: Step) -> int:
    folder, job = step.job.output, step.job
    if step.reuses and isinstance(job, TrainConfig) and has_same_evaluation(job, step.reuses):
        folder = step.reuses
    conditions = {plan.condition for plan in step.plans}
    runs = (run_files.read_run(path.parent) for path in folder.rglob(run_files.MANIFEST))
    ended = sum(len(run.outcomes) for run in runs if run.record.plan.condition in conditions)
    return max(0, step.episodes - ended)


def _total(parts: Sequence[np.ndarray]) -> tuple[float, float]:
    least, most = _START_UP + np.sum([np.zeros(2), *parts], axis=0)
    return float(least), float(most)
