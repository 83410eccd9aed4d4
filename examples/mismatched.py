"""A trained probe that has other conventions than its benchmark, for trying out `diagnose`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from probes import Policy, Reply, Request, load_policy

Array = np.ndarray[Any, Any]
Fault = Callable[[Any], Any]

_LIBERO_RADIANS = 0.5  # What a rotation value of 1 turns.


def _each_frame(change: Fault) -> Fault:
    return lambda images: {name: change(frame) for name, frame in images.items()}


def _scaled(actions: Array, move: float, turn: float) -> Array:
    return np.hstack([move * actions[:, :3], turn * actions[:, 3:-1], actions[:, -1:]])


def _with_rotation(actions: Array, write: Callable[[Rotation], Array]) -> Array:
    rotations = Rotation.from_rotvec(_LIBERO_RADIANS * actions[:, 3:6])
    return np.hstack([actions[:, :3], write(rotations), actions[:, -1:]])


def _two_columns(rotations: Rotation) -> Array:
    return np.hstack([rotations.as_matrix()[:, :, column] for column in (0, 1)])


INPUT_FAULTS: dict[str, Fault] = {
    "rotated": _each_frame(lambda frame: frame[::-1, ::-1]),
    "upside_down": _each_frame(lambda frame: frame[::-1]),
    "mirrored": _each_frame(lambda frame: frame[:, ::-1]),
    "bgr": _each_frame(lambda frame: frame[..., ::-1]),
    "swapped": lambda images: dict(zip(images, reversed(images.values()), strict=True)),
}
OUTPUT_FAULTS: dict[str, Fault] = {
    "inverted_gripper": lambda actions: np.hstack([actions[:, :-1], -actions[:, -1:]]),
    "one_is_open": lambda actions: np.hstack([actions[:, :-1], (1 - actions[:, -1:]) / 2]),
    "in_metres": lambda actions: _scaled(actions, 0.05, _LIBERO_RADIANS),
    "too_large": lambda actions: _scaled(actions, 10, 10),
    "quaternion": lambda actions: _with_rotation(actions, Rotation.as_quat),
    "6d": lambda actions: _with_rotation(actions, _two_columns),
    "padded": lambda actions: np.pad(actions, [(0, 3 * len(actions)), (0, 0)]),
}


class Mismatched(Policy):
    max_batch = 64

    def __init__(self, checkpoint: str, faults: Sequence[str] = ()) -> None:
        self.probe = load_policy(checkpoint)
        self.cameras = self.probe.cameras
        self.faults = faults
        if unknown := set(self.faults) - {*INPUT_FAULTS, *OUTPUT_FAULTS}:
            raise ValueError(f"there is no fault called {min(unknown)}")

    def act(self, requests: Sequence[Request]) -> list[Reply]:
        replies = self.probe.act([self._misread(request) for request in requests])
        chunks = [reply.actions for reply in replies if isinstance(reply, Reply)]
        return [Reply(_apply(OUTPUT_FAULTS, self.faults, chunk)) for chunk in chunks]

    def _misread(self, request: Request) -> Request:
        images = _apply(INPUT_FAULTS, self.faults, request.observation.images)
        return replace(request, observation=replace(request.observation, images=images))


def _apply(table: Mapping[str, Fault], faults: Sequence[str], value: Any) -> Any:
    for fault in faults:
        value = table[fault](value) if fault in table else value
    return value
