"""How near each test start lies to its nearest training start. See docs/proximity.md."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from probes.envs import InputError, Protocol
from probes.records.table import Table
from probes.stats.arrays import Floats
from probes.stats.nearness import Distances, nearness_test
from probes.stats.permutation import is_within
from probes.system.files import read_record
from probes.system.text import counted

FORMAT = 1
RESULT = "proximity.json"
MEASURES = {"pose": "mm", "image": "1 - cosine"}

_UNLIKE = "The demos' frames were not rendered like the test frames"
_COPY = {"pose": 1e-3, "image": 1e-10}  # Rounding alone gives distances below these.
_LEVER = 0.03  # A rotation counts as the arc of a point that is this many metres from the axis.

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

    def pose_distances(self) -> Distances | None:
        """None unless every start has the poses of the same objects."""
        everything = [*self.tests, *self.training, *self.independent]
        shapes = {tuple(sorted((k, len(v)) for k, v in s.poses.items())) for s in everything}
        if len(shapes) > 1 or shapes == {()}:
            return None
        tests, *others = (
            [start.poses for start in starts]
            for starts in (self.tests, self.training, self.independent)
        )
        return Distances(*(pose_distances(tests, poses) for poses in others))


@dataclass(frozen=True)
class Nearest:
    """A test start's distance to the nearest demo, and to the nearest independent draw."""

    distance: float
    demo: int
    independent: float


@dataclass(frozen=True)
class MeanNearest:
    """Means over test starts. There is a `ratio` only if the draws are as many as the demos."""

    distance: float
    independent: float
    ratio: float | None
    p: float


@dataclass(frozen=True)
class Nearness(MeanNearest):
    """`copies` counts the test starts that equal a demo's start, and no independent draw."""

    nearer: bool
    unit: str
    copies: int | None = None
    tested: bool = True


@dataclass(frozen=True)
class StartProximity:
    task: str
    episode: int
    start_hash: str | None
    score: float | None
    pose: Nearest | None
    image: Nearest


@dataclass(frozen=True)
class TaskProximity:
    task: str
    tests: int
    demos: int
    draws: int
    pose: MeanNearest | None
    image: MeanNearest


@dataclass(frozen=True)
class Proximity:
    benchmark: str
    condition: str
    top_score: int
    backbone: str
    run: str | None
    alpha: float
    nearer: bool
    pose: Nearness | None
    image: Nearness
    tasks: list[TaskProximity]
    starts: list[StartProximity]
    notes: list[str]
    written: list[str] = field(default_factory=list)
    format: int = FORMAT

    def __post_init__(self) -> None:
        if self.top_score < 1 or not self.starts:
            raise ValueError("it needs a top_score above 0 and at least one start")
        if self.pose and not all(start.pose for start in self.starts):
            raise ValueError("a start lacks its pose")

    @property
    def measures(self) -> dict[str, Nearness]:
        """Those of `MEASURES` that were taken."""
        return {name: vars(self)[name] for name in MEASURES if vars(self)[name]}

    @property
    def p(self) -> float | None:
        """The least corrected p among the measures that were tested."""
        return min((self.corrected_p(m) for m in self.measures.values() if m.tested), default=None)

    def corrected_p(self, measure: Nearness) -> float:
        """Bonferroni's correction, since each measure that is tested can raise the flag."""
        return min(1, sum(each.tested for each in self.measures.values()) * measure.p)


def read_proximity(folder: Path) -> Proximity:
    """A file without `tested` says only in a note that the frames were rendered differently."""
    result = read_record(folder / RESULT, Proximity, FORMAT)
    is_unlike = any(note.startswith(_UNLIKE) for note in result.notes)
    return without_image_test(result) if is_unlike and result.image.tested else _flagged(result)


def without_image_test(result: Proximity) -> Proximity:
    """Another renderer or camera changes every distance by image, by an unknown amount."""
    notes = [note for note in result.notes if not note.startswith(_UNLIKE)]
    notes.append(f"{_UNLIKE}, so nearness by image is not tested.")
    return _flagged(replace(result, image=replace(result.image, tested=False), notes=notes))


def _flagged(result: Proximity) -> Proximity:
    """Set each `nearer` from the p-values."""

    def judged(measure: Nearness) -> Nearness:
        is_nearer = measure.tested and is_within(result.corrected_p(measure), result.alpha)
        return replace(measure, nearer=bool(is_nearer))

    image, pose = judged(result.image), result.pose and judged(result.pose)
    nearer = image.nearer or bool(pose and pose.nearer)
    return replace(result, image=image, pose=pose, nearer=nearer)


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


def find_proximity(
    tasks: Sequence[TaskStarts], alpha: float, protocol: Protocol, condition: str, backbone: str
) -> Proximity:
    by_image = [task.image for task in tasks]
    by_pose = [distances for task in tasks if (distances := task.pose_distances())]
    has_poses = len(by_pose) == len(tasks)
    image, task_images = _test(by_image, "image")
    pose, task_poses = _test(by_pose, "pose") if has_poses else (None, [])
    notes = [] if pose else ["Poses were not compared: only demos from `collect` record them."]
    if any(len(task.training) != len(task.independent) for task in tasks):
        notes.append(
            "The number of draws differs from the number of demos, and a larger set has a nearer "
            "member. The p-values allow for that, but the distances do not, so no ratio is given."
        )
    result = Proximity(
        benchmark=protocol.benchmark,
        condition=condition,
        top_score=protocol.top_score,
        backbone=backbone,
        run=None,
        alpha=alpha,
        nearer=False,
        pose=pose,
        image=image,
        tasks=[
            TaskProximity(
                task=task.task,
                tests=len(task.tests),
                demos=len(task.training),
                draws=len(task.independent),
                pose=task_poses[i] if pose else None,
                image=task_images[i],
            )
            for i, task in enumerate(tasks)
        ],
        starts=[
            StartProximity(
                task=task.task,
                episode=start.episode,
                start_hash=start.start_hash,
                score=None,
                pose=_nearest(task, by_pose[i], row) if pose else None,
                image=_nearest(task, by_image[i], row),
            )
            for i, task in enumerate(tasks)
            for row, start in enumerate(task.tests)
        ],
        notes=notes,
    )
    return _flagged(result)


def with_scores(proximity: Proximity, run: Table) -> Proximity:
    """Add each test start's mean score in a run. Starts are matched by their hashes."""
    scores = defaultdict(list)
    for start_hash, score in zip(run.start("start_hash").to_pylist(), run.score, strict=True):
        scores[start_hash].append(int(score))
    means = {start_hash: sum(values) / len(values) for start_hash, values in scores.items()}
    starts = [replace(start, score=means.get(start.start_hash)) for start in proximity.starts]
    lacking = sum(start.score is None for start in starts)
    if lacking == len(starts):
        raise InputError(
            f"{run.source} has none of these test starts. Give the benchmark, condition, split "
            "and seed that it was run with."
        )
    notes = [f"{run.source} lacks {counted(lacking, 'test start')}."] if lacking else []
    return replace(proximity, run=run.source, starts=starts, notes=proximity.notes + notes)


def _test(distances: Sequence[Distances], measure: str) -> tuple[Nearness, list[MeanNearest]]:
    """The result over all tasks, and each task's."""
    p, task_ps = nearness_test(distances)
    copies = sum(
        int(
            (
                (d.training.min(axis=1) < _COPY[measure])
                & (d.independent.min(axis=1) >= _COPY[measure])
            ).sum()
        )
        for d in distances
    )
    overall = Nearness(
        **vars(_mean(distances, p)), nearer=False, unit=MEASURES[measure], copies=copies
    )
    return overall, [_mean([task], p) for task, p in zip(distances, task_ps, strict=True)]


def _nearest(task: TaskStarts, distances: Distances, row: int) -> Nearest:
    to_demos, to_draws = distances.training[row], distances.independent[row]
    demo = task.training[int(to_demos.argmin())].episode
    return Nearest(float(to_demos.min()), demo, float(to_draws.min()))


def _mean(distances: Sequence[Distances], p: float) -> MeanNearest:
    training = float(np.concatenate([d.training.min(axis=1) for d in distances]).mean())
    independent = float(np.concatenate([d.independent.min(axis=1) for d in distances]).mean())
    alike = all(d.training.shape == d.independent.shape for d in distances) and independent > 0
    return MeanNearest(training, independent, training / independent if alike else None, p)
