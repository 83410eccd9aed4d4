"""The toy's kinematics, cameras and scripted expert. Lengths are in metres."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
import numpy.typing as npt

from ..episode import Episode
from ..progress import Floats, Image, Poses
from ..simulator import Simulator
from .conditions import CONDITIONS

COLOURS = ("red", "green", "blue")  # In the order of a frame's channels.
CAMERAS = ("top", "wrist")

_TABLE = 0.2  # Half its side.
_HIGHEST = 0.1
_HOME = (0.0, -0.18, _HIGHEST)
_SPEED = 0.02  # For each step.
_BLOCK = 0.02  # Half its side.
_REACH = 0.03  # From the hand to the centre of a block that it can touch or grasp.
_LOW = 0.02  # Below this height the fingers are around a block.
_LIFTED = 0.06
_OPEN_GAP = 0.08
_WRIST_VIEW = 0.1  # Half the side of what that camera sees.


class ToySimulator(Simulator):
    def reset(self, episode: Episode) -> npt.NDArray[np.float64]:
        self._target = COLOURS.index(episode.task.partition("_")[2])
        self._goal = episode.task
        start = CONDITIONS.draw(episode)
        self._blocks = np.column_stack([start.layout, np.zeros(len(COLOURS))])
        self._hand, self._gap = np.array(_HOME), _OPEN_GAP
        self._held: int | None = None
        self._touching: int | None = None
        for _ in range(start.expert_steps):
            self.step(self.expert_action())
        return np.append(start.layout, start.expert_steps)

    def step(self, action: Floats) -> int:
        moved = self._hand + _SPEED * np.clip(action[:3], -1, 1)
        self._hand = np.clip(moved, (-_TABLE, -_TABLE, 0), (_TABLE, _TABLE, _HIGHEST))
        self._touching = touched = self._touched()
        if action[3] <= 0:
            self._gap, self._held = _OPEN_GAP, None
            self._blocks[:, 2] = 0
        elif self._gap == _OPEN_GAP:  # The fingers close in one step, on whatever is between them.
            self._gap, self._held = (0.0 if touched is None else 2 * _BLOCK), touched
        if self._held is not None:
            self._blocks[self._held] = self._hand
        return int(self.has_reached(self._goal))

    def has_reached(self, task: str) -> bool:
        verb, _, colour = task.partition("_")
        block = COLOURS.index(colour)
        if verb == "touch":
            return self._touching == block
        return bool(self._blocks[block, 2] >= _LIFTED)

    def render(self, camera: str) -> Image:
        """Both cameras look straight down. The wrist camera moves with the hand."""
        (size,) = (size for size in self.protocol.cameras if size.name == camera)
        centre, view = (np.zeros(2), _TABLE) if camera == "top" else (self._hand[:2], _WRIST_VIEW)

        def square(position: npt.NDArray[np.float64], half_side: float) -> npt.NDArray[np.float64]:
            """The share of each pixel that a square covers, so that small moves show too."""
            x, y = (position[:2] - centre) / view
            rows = _coverage(-y, half_side / view, size.height)
            return np.outer(rows, _coverage(x, half_side / view, size.width))

        frame = np.stack([square(block, _BLOCK) for block in self._blocks], axis=2)
        frame += 0.4 * square(self._hand, _BLOCK / 2)[..., None]
        return np.asarray(np.round(255 * frame.clip(0, 1)), np.uint8)

    def proprioception(self) -> Floats:
        return np.array([*self._hand, self._gap], np.float32)

    def physical_state(self) -> npt.NDArray[np.float64]:
        return np.array([*self._hand, self._gap, *self._blocks.ravel()])

    def object_poses(self) -> Poses:
        return dict(zip(COLOURS, self._blocks.tolist(), strict=True))

    def target_objects(self) -> list[str]:
        return [COLOURS[self._target]]

    def start_overlaps(self) -> dict[str, float]:
        pairs = itertools.combinations(zip(COLOURS, self._blocks, strict=True), 2)
        return {
            f"{one} and {other}": max(0.0, float(2 * _BLOCK - np.abs(here - there).max()))
            for (one, here), (other, there) in pairs
        }

    def finger_gaps(self) -> list[float]:
        return [self._gap]

    def expert_action(self) -> Floats:
        """Glide down to the block, close the fingers on it and rise."""
        if self._held == self._target:
            return np.array([0, 0, 1, 1], np.float32)
        offset = self._blocks[self._target, :2] - self._hand[:2]
        height = min(_HIGHEST, max(0.0, float(np.linalg.norm(offset)) - _BLOCK))
        move = np.append(offset / 2, height - self._hand[2]) / _SPEED
        grasps = self._touched() == self._target and self._gap == _OPEN_GAP
        return np.array([*move.clip(-1, 1), 1 if grasps else -1], np.float32)

    def action_towards(self, target: Floats) -> Floats:
        return np.append((target[:3] - self._hand) / _SPEED, target[3]).astype(np.float32)

    def describe(self) -> dict[str, Any]:
        renderer = {"backend": "numpy", "device": "cpu", "software": True}
        return {"packages": {"numpy": np.__version__}, "renderer": renderer}

    def _touched(self) -> int | None:
        distances = np.linalg.norm(self._blocks[:, :2] - self._hand[:2], axis=1)
        nearest = int(distances.argmin())
        return nearest if self._hand[2] <= _LOW and distances[nearest] <= _REACH else None


def _coverage(centre: float, half_width: float, pixels: int) -> npt.NDArray[np.float64]:
    """How much of each pixel an interval covers, where the pixels span -1 to 1."""
    edges = np.linspace(-1, 1, pixels + 1).clip(centre - half_width, centre + half_width)
    return np.asarray(np.diff(edges) * pixels / 2)
