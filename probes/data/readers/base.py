"""What every reader gives, and the refusals that they share."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import numpy.typing as npt

from probes.data.config import Flip
from probes.envs import InputError, Protocol, Task, all_benchmarks
from probes.system.errors import MACHINE_ERRNOS, one_line

Frames = npt.NDArray[np.uint8]

MAX_DEMO_BYTES = 4 * 2**30


class OtherTasksError(InputError):
    """A data set has none of the benchmark's tasks."""


@dataclass(frozen=True)
class Trajectory:
    """A row for each step. `cameras` are (steps, height, width, 3), in the protocol's order."""

    actions: npt.NDArray[np.float32]
    proprioception: npt.NDArray[np.float32]
    cameras: Sequence[Frames]


@dataclass(frozen=True)
class RecordedDemo:
    """A demo that has been listed but not read. `place` says where it is, for messages."""

    task: Task
    episode: int
    steps: int
    place: str
    read: Callable[[], Trajectory]
    first_frames: Callable[[], Sequence[Frames]]
    subtask: str | None = None


@dataclass(frozen=True)
class DataSet:
    """`demos` are in their recorded order within each task.

    `flip` is what usually turns this kind of data set's frames to match the simulator's.
    `opening` is the gripper command with which its robot's demos begin, if that is known.
    """

    kind: str
    files: Sequence[Path]
    demos: Sequence[RecordedDemo]
    flip: Flip
    opening: float | None = None

    def first_demos(self, per_task: int | None) -> list[RecordedDemo]:
        seen, kept = Counter[str](), []
        for demo in self.demos:
            seen[demo.task.name] += 1
            if per_task is None or seen[demo.task.name] <= per_task:
                kept.append(demo)
        return kept


def flipped(frames: Frames, flip: Flip) -> Frames:
    """Flip (..., height, width, 3) frames. `both` turns them by half."""
    axes = {"none": (), "vertical": (-3,), "horizontal": (-2,), "both": (-3, -2)}
    return np.flip(frames, axes[flip])


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a library makes of a bad file into one message."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        if getattr(error, "errno", None) in MACHINE_ERRNOS:
            raise
        if not path.exists():
            raise InputError(f"{path} is missing. Download or copy the data set again.") from error
        raise InputError(
            f"{path} is cut short or damaged ({one_line(error):.200}). Download or copy it again."
        ) from error


def require_size(place: str, size: int) -> None:
    if size > MAX_DEMO_BYTES:
        raise InputError(
            f"{place} takes {size / 2**30:.1f} GiB, over the limit of {MAX_DEMO_BYTES >> 30} GiB "
            "for one demo. Use shorter demos or smaller frames."
        )


def require_tasks(
    root: Path,
    protocol: Protocol,
    tasks: Sequence[Task],
    held: Collection[str],
    label: Callable[[Task], str],
) -> None:
    """Refuse a data set that lacks a task. `held` are its tasks, each as `label` would write it."""
    missing = [task for task in tasks if label(task) not in held]
    if not missing:
        return
    if any(label(task) in held for task in protocol.tasks):
        indices = [i for i, task in enumerate(protocol.tasks) if label(task) in held]
        raise InputError(
            f"{root} has no demos of {missing[0].name}"
            f"{f' and {len(missing) - 1} more tasks' if len(missing) > 1 else ''}. "
            f"Add them, or keep to those that it has with tasks={str(indices).replace(' ', '')}."
        )
    others = [b.name for b in all_benchmarks() if any(label(t) in held for t in b.protocol.tasks)]
    theirs = others[0] if others else f"other tasks, such as {min(held, default='')!r:.80}"
    raise OtherTasksError(
        f"{root} holds demos of {theirs}, and none of {protocol.benchmark}. "
        "Give data.path this benchmark's demos, or choose the benchmark that they are of."
    )
