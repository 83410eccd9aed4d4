"""Training samples: each stored frame of the chosen demos, with the chunk of actions after it."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from probes.data.store import (
    ACTIONS,
    FRAME_STEPS,
    PROPRIOCEPTION,
    SCALING_ACTIONS,
    Demo,
    DemoStore,
    PlacedDemo,
    camera_column,
)
from probes.envs import InputError
from probes.system.files import fingerprint

Indices = npt.NDArray[np.int64]


def share_out(demos: int, layouts: int) -> list[int]:
    """How many of a task's demos each layout gets."""
    return [len(range(layout, demos, layouts)) for layout in range(layouts)]


def all_demos(store: DemoStore) -> list[PlacedDemo]:
    """Every demo, in the order of the protocol's tasks. A store with none is refused."""
    if not store.demos:
        raise InputError(f"{store.folder} has no successful demo. Collect some.")
    stored = {demo.task for demo in store.demos}
    tasks = [task["name"] for task in store.manifest.protocol["tasks"] if task["name"] in stored]
    return choose_demos(store, tasks, None)


def choose_demos(store: DemoStore, tasks: Sequence[str], per_task: int | None) -> list[PlacedDemo]:
    """Each task's first `per_task` demos, split evenly over the layouts if episodes repeat those.

    They are chosen by episode number, so the order in which workers finished does not matter.
    """
    order = {task: position for position, task in enumerate(tasks)}
    wanted = [demo for demo in store.demos if demo.task in order]
    shares = None if per_task is None else share_out(per_task, store.layouts)
    chosen = []
    counts: Counter[tuple[str, int]] = Counter()
    for demo in sorted(wanted, key=lambda demo: (order[demo.task], demo.episode)):
        layout = demo.episode % store.layouts
        if shares is None or counts[demo.task, layout] < shares[layout]:
            chosen.append(demo)
            counts[demo.task, layout] += 1
    if missing := [task for task in tasks if task not in {task for task, _ in counts}]:
        raise InputError(
            f"{store.folder} has no successful demo of {', '.join(missing)}. "
            "Collect some, or choose other tasks with tasks=[...]."
        )
    return chosen


def fingerprint_demos(store: DemoStore, demos: Sequence[PlacedDemo]) -> str:
    """A hash that identifies these demos, whatever store and order they were written in."""
    fields = {*Demo.model_fields} - {"instruction"}  # The task key already names the task.
    rows = [demo.model_dump(include=fields) for demo in demos]
    return fingerprint([store.manifest.source, rows])


class Samples:
    """Methods take sample indices and return arrays with the batch first.

    A chunk that runs past its demo's end repeats the last action, for at most `padding` steps.
    """

    def __init__(
        self, store: DemoStore, demos: Sequence[PlacedDemo], chunk: int, padding: int | None
    ) -> None:
        self.store = store
        self.demos = demos
        tasks = list(dict.fromkeys(demo.task for demo in demos))
        keys = sorted({(tasks.index(demo.task), demo.task_key) for demo in demos})
        self.task_table = list(dict.fromkeys(key for _, key in keys))  # Subtasks by their names.
        self._chunk = chunk
        self._padding = padding
        parts = []
        for demo in demos:
            frames = demo.first_frame + np.arange(demo.frames)
            steps = store.column(FRAME_STEPS)[frames].astype(np.int64)
            last = demo.first_step + demo.steps - 1
            task = self.task_table.index(demo.task_key)
            rows = np.stack(np.broadcast_arrays(frames, demo.first_step + steps, last, task))
            overhang = steps + chunk - demo.steps
            parts.append(rows if padding is None else rows[:, overhang <= padding])
        self._frames, self._steps, self._last_steps, self._tasks = np.concatenate(parts, axis=1)
        if not len(self):
            raise InputError(
                f"No demo is long enough for a chunk of {chunk}. "
                "Lower model.chunk or raise data.padding."
            )

    def __len__(self) -> int:
        return len(self._frames)

    def of_task(self, key: str) -> "Samples":
        demos = [demo for demo in self.demos if demo.task_key == key]
        return Samples(self.store, demos, self._chunk, self._padding)

    @property
    def identity(self) -> dict[str, Any]:
        """Equal for two sets of samples only if they hold the same frames in the same order."""
        return {"store": self.store.manifest.id, "frames": self._frames.tolist()}

    def images(self, indices: Indices, camera: str) -> npt.NDArray[np.uint8]:
        """(batch, height, width, 3)."""
        return np.asarray(self.store.column(camera_column(camera))[self._frames[indices]])

    def proprioception(self, indices: Indices) -> npt.NDArray[np.float32]:
        """(batch, values)."""
        return np.asarray(self.store.column(PROPRIOCEPTION)[self._frames[indices]])

    def tasks(self, indices: Indices) -> Indices:
        """(batch,) positions in `task_table`."""
        return np.asarray(self._tasks[indices])

    def actions(self, indices: Indices) -> npt.NDArray[np.float32]:
        """(batch, chunk, action)."""
        steps = self._steps[indices, None] + np.arange(self._chunk)
        rows = np.minimum(steps, self._last_steps[indices, None])
        return np.asarray(self.store.column(ACTIONS)[rows])

    def is_padding(self, indices: Indices) -> npt.NDArray[np.bool_]:
        """(batch, chunk): whether each of `actions` lies past its demo's end."""
        steps = self._steps[indices, None] + np.arange(self._chunk)
        return np.asarray(steps > self._last_steps[indices, None])

    def all_actions(self) -> npt.NDArray[np.float32]:
        """(steps, action): each action of the demos once, or those of `data.scaling_frames`."""
        if self.store.manifest.source.get("scaling_frames"):
            return np.asarray(np.load(self.store.folder / SCALING_ACTIONS))
        return np.concatenate([self.store.rows_of(demo, ACTIONS) for demo in self.demos])
