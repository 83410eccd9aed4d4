"""Scripted experts for the subtasks of environment D: waypoints, from the true state.

A subtask ends the moment that it counts as done, so each script first backs out of the last one.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
import numpy.typing as npt
from scipy.spatial.transform import Rotation

from ..progress import Floats
from .chains import BLOCKS, Vector
from .scene import Scene

Script = Iterator[Floats]

_OPEN, _CLOSE = 1.0, -1.0
_AHEAD = math.pi / 2  # The yaw at which the fingers close along the table's edge.
_TABLE, _CRUISE = 0.46, 0.56  # Heights of a block's middle, and of the hand between places.
_SHELF_TILT = 0.9
_SWITCH_TRACK = np.array([0, 0.5, 0.866])


class Expert:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._fingers = float(scene.robot()[-1])
        self._yaw, self._tilt = float(scene.env.robot.target_orn[2]), 0.0

    def do(self, subtask: str) -> Script:
        """The subtask's actions. The script starts over until the subtask is done."""
        verb, *words = subtask.split("_")
        while True:
            yield from self._back_out(holding=verb in ("place", "stack"))
            yield from getattr(self, f"_{verb}")(*words)

    def _rotate(self, colour: str, _: str, side: str) -> Script:
        turn = 1.35 if side == "left" else -1.35
        yield from self._grasp(colour, around=_AHEAD - turn / 2)
        yield from self._shift((0, 0, 0.01))
        self._yaw += turn
        yield from self._shift((0, 0, 0))
        yield from self._shift((0, 0, -0.01))

    def _push(self, colour: str, *words: str) -> Script:
        if colour == "into":
            yield from self._grasp(min(BLOCKS, key=lambda name: self._block(name)[1]))
            yield from self._place("in", "drawer")
            return
        yield from self._grasp(colour)
        yield from self._shift((0.12 if words[-1] == "right" else -0.12, 0, -0.002), speed=0.25)

    def _lift(self, colour: str, _: str, place: str) -> Script:
        if place != "slider":
            yield from self._grasp(colour)
            yield from self._shift((0, 0, 0.08))
            return
        x, y, z = self._block(colour)[:3]
        self._yaw, self._tilt = _AHEAD, _SHELF_TILT
        yield from self._go((x, y - 0.12, z + 0.07))
        yield from self._go((x, y - 0.06, z + 0.02))
        yield from self._go((x, y - 0.005, z + 0.005), speed=0.3)
        yield from self._grip(_CLOSE)
        yield from self._shift((0, -0.03, 0.045), speed=0.3)

    def _place(self, _: str, place: str) -> Script:
        if place == "drawer":
            self._tilt = 0.0
            yield from self._go((self._hand()[0], -0.12, _CRUISE))
            x = max((0.08, 0.18, 0.28), key=lambda x: self._room(x, -0.27))
            yield from self._go((x, -0.27, _CRUISE))
            yield from self._go((x, -0.27, 0.39))
        else:
            middle = -0.24 if self._scene.objects()[0] < 0.14 else 0.06
            x = max((middle - 0.04, middle, middle + 0.04), key=lambda x: self._room(x, 0.09))
            self._yaw, self._tilt = _AHEAD, _SHELF_TILT
            yield from self._go((x, -0.07, _CRUISE))
            yield from self._go((x, 0.0, 0.51))
            yield from self._go((x, 0.07, 0.485), speed=0.3)
        yield from self._grip(_OPEN)

    def _stack(self, _: str) -> Script:
        carried = min(BLOCKS, key=lambda name: math.dist(self._block(name)[:3], self._hand()))
        others = [self._block(name)[:3] for name in BLOCKS if name != carried]
        base = min(others, key=lambda block: math.dist(block[1:], (-0.1, _TABLE)))
        yield from self._go((self._hand()[0], -0.1, _CRUISE))
        for height in (0.08, 0.06, 0.044):
            yield from self._shift(
                base + np.array([0, 0, height]) - self._block(carried)[:3], speed=0.4
            )
        yield from self._grip(_OPEN)

    def _unstack(self, _: str) -> Script:
        yield from self._grasp(max(BLOCKS, key=lambda name: self._block(name)[2]))
        yield from self._shift((0, 0, 0.03))

    def _open(self, _: str) -> Script:
        yield from self._drag_drawer(-0.2)

    def _close(self, _: str) -> Script:
        yield from self._drag_drawer(0.2)

    def _move(self, _: str, side: str) -> Script:
        x = 0.04 - self._scene.objects()[0]
        self._yaw, self._tilt = _AHEAD, 0.7
        yield from self._go((x, -0.09, 0.58))
        yield from self._go((x, -0.005, 0.53))
        yield from self._grip(_CLOSE)
        yield from self._shift((-0.27 if side == "left" else 0.27, 0, 0), speed=0.9)

    def _turn(self, word: str, light: str) -> Script:
        self._yaw, self._fingers = _AHEAD, _CLOSE
        if light == "led":
            yield from self._go((-0.12, -0.12, 0.54))
            yield from self._go((-0.12, -0.12, 0.46), speed=0.4)
            return
        self._tilt, way = 1.0, 1 if word == "on" else -1
        handle = np.array([0.3, 0.02, 0.535]) + self._scene.objects()[3] * _SWITCH_TRACK
        beside = handle - way * 0.04 * _SWITCH_TRACK
        yield from self._go(beside + np.array([0, -0.08, 0.03]))
        yield from self._go(beside)
        yield from self._shift(way * 0.1 * _SWITCH_TRACK, speed=0.4)

    def _drag_drawer(self, distance: float) -> Script:
        """With closed fingers, in the gap behind its handle."""
        y = -0.21 - self._scene.objects()[1]
        self._yaw, self._fingers = _AHEAD, _CLOSE
        yield from self._go((0.18, y, _CRUISE))
        yield from self._go((0.18, y, 0.36))
        yield from self._shift((0, distance, 0), speed=0.9)

    def _grasp(self, colour: str, around: float = _AHEAD) -> Script:
        """From above and across the block's narrow side, with the yaw nearest to `around`."""
        x, y, z, *angles = self._block(colour)
        along = Rotation.from_euler("xyz", angles).apply([1, 0, 0])
        period = math.pi / 2 if colour == "blue" else math.pi
        self._yaw = around + math.remainder(math.atan2(along[1], along[0]) - around, period)
        yield from self._go((x, y, max(_CRUISE, z + 0.08)))
        yield from self._go((x, y, z + 0.002), speed=0.5)
        yield from self._grip(_CLOSE)

    def _back_out(self, holding: bool) -> Script:
        pointing = Rotation.from_euler("xyz", self._scene.env.robot.target_orn).apply([0, 0, 1])
        self._tilt = math.asin(np.clip(pointing[1], 0, 1))
        if not holding:
            yield from self._grip(_OPEN)
        if self._tilt > 0.3:
            yield from self._shift((0, -0.1, 0.02))
        self._tilt = self._tilt if holding else 0.0
        x, y, z = self._hand()
        yield from self._go((x, min(y, -0.06), max(z, _CRUISE)))

    def _grip(self, fingers: float) -> Script:
        self._fingers = fingers
        for _ in range(10):
            yield np.array([0] * 6 + [fingers], np.float32)

    def _shift(self, by: npt.ArrayLike, speed: float = 0.7) -> Script:
        yield from self._go(self._hand() + np.asarray(by), speed)

    def _go(self, to: npt.ArrayLike, speed: float = 0.7) -> Script:
        """Move the commanded pose in a straight line, and let the hand catch up."""
        angles = Rotation.from_euler("xzx", [math.pi, self._yaw, self._tilt]).as_euler("xyz")
        total = self._scene.move_to(to, angles)
        steps = math.ceil(max(np.abs(total[:3]).max() / speed, np.abs(total[3:]).max(), 1))
        for move in [total / steps] * steps + [0 * total] * 3:
            yield np.append(move, self._fingers).astype(np.float32)

    def _hand(self) -> Vector:
        return self._scene.robot()[:3]

    def _block(self, colour: str) -> Vector:
        return self._scene.objects()[BLOCKS[colour]]

    def _room(self, x: float, y: float) -> float:
        """The distance from a spot to the nearest block that is not in the hand."""
        blocks = (self._block(colour)[:3] for colour in BLOCKS)
        return min(math.dist(b[:2], (x, y)) for b in blocks if math.dist(b, self._hand()) > 0.04)
