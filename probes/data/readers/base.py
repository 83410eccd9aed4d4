"""The types that every reader returns, and the checks that readers share."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import numpy.typing as npt

from probes.data.frames import Flip, Frames
from probes.envs import InputError, Protocol, Task, all_benchmarks
from probes.system.errors import MACHINE_ERRNOS, one_line

MAX_DEMO_BYTES = 4 * 2**30


class OtherTasksError(InputError):
    """A data set has none of the benchmark's tasks."""


@dataclass(frozen=True)
class Trajectory:
    actions: npt.NDArray[np.float32]  # (steps, action)
    proprioception: npt.NDArray[np.float32]  # (steps, values)
    cameras: Sequence[Frames]  # Each (steps, height, width, 3), in the protocol's order.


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
    """A data set's demos, in their recorded order within each task.

    `flip` is the one that this format's frames usually need to match the simulator's.
    `open_command` is the gripper command that its robot's demos begin with, if that is known.
    `scaling_actions()` reads the (steps, action) actions to standardise by, if not the demos'.
    `frame_files()` are those that are too many to list among `files`.
    """

    kind: str
    files: Sequence[Path]
    demos: Sequence[RecordedDemo]
    flip: Flip
    open_command: float | None = None
    scaling_actions: Callable[[], npt.NDArray[np.float32]] | None = None
    frame_files: Callable[[], Iterable[Path]] = tuple

    def first_demos(self, per_task: int | None) -> list[RecordedDemo]:
        seen, kept = Counter[str](), []
        for demo in self.demos:
            seen[demo.task.name] += 1
            if per_task is None or seen[demo.task.name] <= per_task:
                kept.append(demo)
        return kept


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn any error that a library raises on a bad file into one message that names the file."""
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
    present: Collection[str],
    label: Callable[[Task], str],
) -> None:
    """Refuse a data set that lacks a task. `present` has its tasks, as `label` names them."""
    missing = [task for task in tasks if label(task) not in present]
    if not missing:
        return
    if any(label(task) in present for task in protocol.tasks):
        indices = [i for i, task in enumerate(protocol.tasks) if label(task) in present]
        raise InputError(
            f"{root} has no demos of {missing[0].name}"
            f"{f' and {len(missing) - 1} more' if len(missing) > 1 else ''}. "
            f"Add them, or train on those that it has with tasks={str(indices).replace(' ', '')}."
        )
    others = [
        b.name for b in all_benchmarks() if any(label(t) in present for t in b.protocol.tasks)
    ]
    contents = others[0] if others else f"other tasks, such as {min(present, default='')!r:.80}"
    raise OtherTasksError(
        f"{root} holds demos of {contents}, and none of {protocol.benchmark}. "
        "Give data.path this benchmark's demos, or choose the benchmark that they belong to."
    )
