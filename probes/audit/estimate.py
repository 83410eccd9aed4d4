"""What is left of each of an audit's steps, in episodes and in seconds."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from probes.audit.plan import Step
from probes.audit.reuse import has_same_evaluation
from probes.records import run as run_files
from probes.system.cache import own_entries
from probes.workflows.config import InspectConfig, ProximityConfig, TrainConfig
from probes.workflows.pace import Estimator

_START_UP = 10.0  # Seconds to start a step's workers and build their first scenes.


@dataclass(frozen=True)
class Estimate:
    """`seconds` are the least and the most."""

    episodes: int
    seconds: tuple[float, float]


def estimate(steps: Sequence[Step], done: set[str]) -> list[Estimate]:
    """It ignores downloads, videos, a cluster, and the time that the user's own policy takes."""
    estimator, jobs = Estimator(), {step.name: step.job for step in steps}

    def work_left(step: Step) -> Estimate:
        job, episodes, seconds = step.job, 0, np.full(2, _START_UP)
        if isinstance(job, ProximityConfig):
            seconds += estimator.proximity(job)
        elif isinstance(job, InspectConfig):
            seconds += estimator.inspection(job)
        elif episodes := _episodes_left(step):
            source = jobs[step.follows or step.name]
            training = source if isinstance(source, TrainConfig) else None
            for plan in step.plans:
                seconds += episodes / step.episodes * estimator.rollouts(job, plan, training)
        if isinstance(job, TrainConfig) and not step.reuses:
            with own_entries(job.output) if step.own_demos else nullcontext():
                seconds += estimator.training(job)
        return Estimate(episodes, (float(seconds[0]), float(seconds[1])))

    return [Estimate(0, (0, 0)) if step.name in done else work_left(step) for step in steps]


def _episodes_left(step: Step) -> int:
    folder, job = step.job.output, step.job
    if step.reuses and isinstance(job, TrainConfig) and has_same_evaluation(job, step.reuses):
        folder = step.reuses
    wanted = [(plan.condition, plan.describe().get("ablation")) for plan in step.plans]
    runs = (run_files.read_run(path.parent) for path in folder.rglob(run_files.MANIFEST))
    ended = sum(
        len(run.outcomes)
        for run in runs
        if (run.record.plan.condition, run.record.plan.ablation) in wanted
    )
    return max(0, step.episodes - ended)
