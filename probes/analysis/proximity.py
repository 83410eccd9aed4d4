"""How near each test start lies to its nearest training start. See docs/proximity.md."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, Field, PositiveInt, model_validator

from probes.envs import InputError
from probes.records.table import Table
from probes.stats.nearness import Distances, nearness_test
from probes.stats.permutation import is_within
from probes.stats.wald import Floats
from probes.system.files import read_record

FORMAT = 1
RESULT = "proximity.json"
MEASURES = {"pose": "mm", "image": "1 - cosine"}

_LEVER = 0.03  # A turn counts as the way that it moves a point this many metres from the axis.

Poses = Mapping[str, Sequence[float]]


@dataclass(frozen=True)
class Start:
    """`episode` is a test episode's index, or a demo's number. `poses` are empty if unknown."""

    episode: int
    start_hash: str | None
    poses: Poses


@dataclass(frozen=True)
class TaskStarts:
    task: str
    tests: Sequence[Start]
    training: Sequence[Start]
    independent: Sequence[Start]
    image: Distances

    def measure(self, name: str) -> Distances | None:
        if name == "image":
            return self.image
        everything = [*self.tests, *self.training, *self.independent]
        shapes = {tuple(sorted((k, len(v)) for k, v in s.poses.items())) for s in everything}
        if len(shapes) > 1 or shapes == {()}:
            return None
        tests, *others = (
            [start.poses for start in starts]
            for starts in (self.tests, self.training, self.independent)
        )
        return Distances(*(pose_distances(tests, own) for own in others))


class _Nearest(BaseModel):
    distance: float
    independent: float


class _Measured(_Nearest):
    ratio: float | None
    p: float
    unit: str


class _StoredStart(BaseModel):
    score: float | None
    pose: _Nearest | None
    image: _Nearest


class _StoredTask(BaseModel):
    demos: int


class _Stored(BaseModel):
    """What a report reads of a stored result."""

    benchmark: str
    top_score: PositiveInt
    alpha: float
    nearer: bool
    pose: _Measured | None
    image: _Measured
    tasks: list[_StoredTask]
    starts: list[_StoredStart] = Field(min_length=1)
    notes: list[str]

    @model_validator(mode="after")
    def _has_every_pose(self) -> Self:
        if self.pose and not all(start.pose for start in self.starts):
            raise ValueError("a start lacks its pose")
        return self


def read_proximity(folder: Path) -> dict[str, Any]:
    return read_record(folder / RESULT, _Stored, FORMAT).model_dump()


def pose_distances(these: Sequence[Poses], those: Sequence[Poses]) -> Floats:
    """(these, those) millimetres: the root mean square, over the objects, of how far each moved."""
    squares = np.zeros((len(these), len(those)))
    for name in these[0]:
        one, other = (np.array([poses[name] for poses in side]) for side in (these, those))
        squares += np.square(one[:, None, :3] - other[:, :3]).sum(axis=2)
        if one.shape[1] > 3:
            first, second = (
                q / np.linalg.norm(q, axis=1)[:, None] for q in (one[:, 3:], other[:, 3:])
            )
            squares += np.square(_LEVER * 2 * np.arccos(np.abs(first @ second.T).clip(max=1)))
    return 1000 * np.sqrt(squares / len(these[0]))


def find_proximity(tasks: Sequence[TaskStarts], alpha: float) -> dict[str, Any]:
    found: dict[str, Any] = {
        "alpha": alpha,
        "tasks": [
            {
                "task": own.task,
                "tests": len(own.tests),
                "demos": len(own.training),
                "draws": len(own.independent),
                **dict.fromkeys(MEASURES),
            }
            for own in tasks
        ],
        "starts": [
            {
                "task": own.task,
                "episode": start.episode,
                "start_hash": start.start_hash,
                "score": None,
                **dict.fromkeys(MEASURES),
            }
            for own in tasks
            for start in own.tests
        ],
        "notes": [],
    }
    for name in MEASURES:
        distances = [known for own in tasks if (known := own.measure(name))]
        found[name] = None
        if len(distances) == len(tasks):
            _add_measure(found, name, tasks, distances)
    found["nearer"] = any(found[name] and found[name]["nearer"] for name in MEASURES)
    if found["pose"] is None:
        found["notes"].append(
            "Poses were not compared: only demos from `collect` are read for them."
        )
    if any(len(own.training) != len(own.independent) for own in tasks):
        found["notes"].append(
            "A larger set has a nearer member, and the draws are not as many as the demos. The "
            "p-values allow for that, but the two distances do not, so they have no ratio."
        )
    return found


def add_scores(found: dict[str, Any], run: Table) -> None:
    """Give each test start its mean score in a run, in which it is found by its hash."""
    scores = defaultdict(list)
    for start_hash, score in zip(run.start("start_hash").to_pylist(), run.score, strict=True):
        scores[start_hash].append(int(score))
    for start in found["starts"]:
        own = scores.get(start["start_hash"])
        start["score"] = sum(own) / len(own) if own else None
    lacking = sum(start["score"] is None for start in found["starts"])
    if lacking == len(found["starts"]):
        raise InputError(
            f"{run.source} has none of these test starts. Give the benchmark, condition, split "
            "and seed that it was run with."
        )
    if lacking:
        found["notes"].append(f"{lacking} test starts have no outcome in {run.source}.")


def corrected_p(p: float) -> float:
    """Two measures are two chances to be flagged."""
    return min(1, len(MEASURES) * p)


def _add_measure(
    found: dict[str, Any], name: str, tasks: Sequence[TaskStarts], distances: Sequence[Distances]
) -> None:
    p, each = nearness_test(distances)
    nearer = bool(is_within(corrected_p(p), found["alpha"]))
    found[name] = {**_summarize(distances), "p": p, "nearer": nearer, "unit": MEASURES[name]}
    starts = iter(found["starts"])
    for row, own, between, own_p in zip(found["tasks"], tasks, distances, each, strict=True):
        row[name] = {**_summarize([between]), "p": own_p}
        for training, independent in zip(between.training, between.independent, strict=True):
            next(starts)[name] = {
                "distance": float(training.min()),
                "demo": own.training[int(training.argmin())].episode,
                "independent": float(independent.min()),
            }


def _summarize(distances: Sequence[Distances]) -> dict[str, float | None]:
    training = float(np.concatenate([d.training.min(axis=1) for d in distances]).mean())
    independent = float(np.concatenate([d.independent.min(axis=1) for d in distances]).mean())
    alike = all(d.training.shape == d.independent.shape for d in distances) and independent > 0
    return {
        "distance": training,
        "independent": independent,
        "ratio": training / independent if alike else None,
    }
