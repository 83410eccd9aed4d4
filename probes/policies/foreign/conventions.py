"""Writes and reads the messages of an external policy: their keys, and the frames' shapes."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from probes.data.frames import Frames
from probes.envs import Camera, InputError, Observation, Protocol, Task, find_benchmark
from probes.policies.base import Reply
from probes.policies.config import ForeignConfig
from probes.policies.conversion import Chunk, Conversion, Converter, key_of
from probes.policies.replies import PolicyError

Message = dict[str, Any]

# A reply may hold `usage`, `decisions`, `note` and `give_up` under this key, as in `Reply`.
EXTRAS_KEY = "manipaudit"

_ANGLES, _QUATERNION = ("roll", "pitch", "yaw"), ("qx", "qy", "qz", "qw")
_ONE_WAY = ("crop", "swap_cameras", "rotation", "absolute", "sticky_gripper")


class Conventions:
    """The constructor refuses a config that does not fit the protocol."""

    def __init__(self, config: ForeignConfig, protocol: Protocol) -> None:
        self._inputs, self._outputs = config.observation, config.action
        if (spaces := config.action.space) and protocol.action_space.name not in spaces:
            raise InputError(
                f"The policy's config is for the actions {' or '.join(spaces)}, and "
                f"{protocol.benchmark} takes {protocol.action_space.name}. Choose another policy= "
                "or benchmark=."
            )
        self._conversion = Conversion.of(config)
        self._protocol = protocol
        self._hand = find_benchmark(protocol.benchmark).hand
        self._cameras = {camera.name: camera for camera in protocol.cameras}
        images = self._inputs.images or {}
        if not any(images.values()):  # The config names no keys, but may leave cameras out.
            images = {**{name: ["images", name] for name in self._cameras}, **images}
        self._images = {name: key for name, key in images.items() if key is not None}
        self._state_values = self._inputs.state_values or list(protocol.proprioception)
        self._task_keys = _keys_by_sentence(protocol)
        self.cameras = list(self._images)
        problems = list(self._find_problems())
        try:
            self._converter = Converter(self._conversion, protocol)
        except InputError as error:
            problems.append(error)
        if problems:
            raise InputError("\n".join(map(str, problems)))

    @property
    def sent(self) -> dict[str, bool]:
        """What our observations include, in terms of vla-eval's `observation_params`."""
        state = bool(self._inputs.state and self._state_values)
        return {"send_wrist_image": len(self._images) > 1, "send_state": state}

    def sample(self, task: Task) -> Observation:
        """A grey observation with a real instruction, which shows a policy no test episode."""
        key = task.subtasks[0] if task.subtasks else self._protocol.key_of(task)
        sentences = (sentence for sentence, task_key in self._task_keys.items() if task_key == key)
        sizes = {name: self._cameras[name] for name in self.cameras}
        return Observation(
            images={n: np.full((c.height, c.width, 3), 128, np.uint8) for n, c in sizes.items()},
            # Not zeros, which are not a valid quaternion.
            proprioception=np.full(len(self._protocol.proprioception), 0.1, np.float32),
            instruction=next(sentences, task.instruction),
            task_key=key,
        )

    def write_observation(self, observation: Observation, restart: bool) -> Message:
        """`restart` says that this is the first observation under its instruction."""
        inputs = self._inputs
        message: Message = {}
        for name, key in self._images.items():
            _put(message, key, self._write_frame(observation.images[name]))
        ours = dict(zip(self._protocol.proprioception, observation.proprioception, strict=True))
        if not ours.keys() >= {value for value in self._state_values if isinstance(value, str)}:
            ours |= self._quaternion(ours)
        state = [ours[value] if isinstance(value, str) else value for value in self._state_values]
        _put(message, inputs.state if state else None, np.array(state, np.float32))
        _put(message, inputs.instruction, observation.instruction)
        _put(message, inputs.task_key, observation.task_key)
        _put(message, inputs.restart, restart)
        return message

    def read_reply(self, message: Any, decisions: int | None) -> Reply:
        """`decisions` is the count to record if the reply gives none."""
        extras = message.get(EXTRAS_KEY, {}) if isinstance(message, Mapping) else {}
        if not isinstance(extras, Mapping) or set(extras) - {*vars(Reply())} or "actions" in extras:
            raise PolicyError(f"{EXTRAS_KEY!r} may hold only usage, decisions, note and give_up.")
        extras = {"decisions": decisions, **extras}
        if extras.get("give_up"):
            return Reply(**extras)
        actions = _get(message, self._outputs.key)
        return Reply([actions] if np.ndim(actions) == 1 else actions, **extras)

    def read_observation(self, message: Any, cameras: Sequence[str], state: bool) -> Observation:
        """Read `cameras` from a client's message. The proprioception is zeros unless `state`."""
        inputs, labels = self._inputs, self._protocol.proprioception
        images = {name: self._read_frame(message, self._cameras[name]) for name in cameras}
        proprioception = np.zeros(len(labels), np.float32)
        if state and inputs.state:
            values = np.asarray(_get(message, inputs.state))
            well_formed = values.dtype.kind in "fiu" and values.shape == (len(self._state_values),)
            if not well_formed or not np.isfinite(values).all():
                raise PolicyError(
                    f"{_path(inputs.state)} must be the numbers {self._state_values}."
                )
            proprioception[:] = [values[self._state_values.index(label)] for label in labels]
        instruction = _get(message, inputs.instruction) if inputs.instruction else ""
        key = _find(message, inputs.task_key)
        if not isinstance(instruction, str) or not isinstance(key, str | None):
            raise PolicyError("The instruction and the task key must be text.")
        key = key or self._task_keys.get(instruction, instruction)
        return Observation(images, proprioception, instruction, key)

    def write_reply(self, actions: Chunk, decisions: int) -> Message:
        """`actions` has shape (steps, action width), or (action width,) for a single action."""
        message: Message = {EXTRAS_KEY: {"decisions": decisions}}
        _put(message, self._outputs.key, self._converter.to_policy_convention(actions))
        return message

    def require_carried(self, cameras: Sequence[str], state: bool) -> None:
        """Refuse to serve a policy that reads what these messages do not carry."""
        if keys := [name for name in _ONE_WAY if getattr(self._conversion, name)]:
            raise InputError(f"A served checkpoint cannot undo {key_of(keys[0])}. Leave it out.")
        missing = [name for name in cameras if name not in self._images]
        if state:
            carried = self._state_values if self._inputs.state else ()
            missing += [label for label in self._protocol.proprioception if label not in carried]
        if missing:
            raise InputError(
                f"The checkpoint reads {missing[0]}, which policy.observation does not carry. "
                "Serve it with policy=openpi or policy=vla_eval."
            )

    def resized(self, frame: Frames) -> Frames:
        if not self._inputs.size:
            return frame
        rows, columns = self._window(*frame.shape[:2])
        canvas = np.zeros((*self._inputs.size, 3), np.uint8)
        size = (columns.stop - columns.start, rows.stop - rows.start)
        resized = Image.fromarray(frame).resize(size, Image.Resampling.BILINEAR)
        canvas[rows, columns] = np.asarray(resized)
        return canvas

    def _quaternion(self, ours: Mapping[str, Any]) -> dict[str, Any]:
        """The hand's rotation in the robot's frame, from its roll, pitch and yaw."""
        assert self._hand is not None
        turned = Rotation.from_euler("xyz", [ours[angle] for angle in _ANGLES])
        rotation = turned * Rotation.from_rotvec(self._hand.pointing)
        return dict(zip(_QUATERNION, rotation.as_quat(canonical=True), strict=True))

    def _write_frame(self, frame: Frames) -> Frames:
        frame = self.resized(frame)
        if self._inputs.channels_first:
            frame = frame.transpose(2, 0, 1)
        return np.array(frame, order="C")

    def _read_frame(self, message: Any, camera: Camera) -> Frames:
        """Any size with the camera's aspect ratio is accepted, as a probe resizes its input."""
        key, inputs = self._images[camera.name], self._inputs
        frame = _get(message, key)
        if not isinstance(frame, np.ndarray) or frame.dtype != np.uint8 or frame.ndim != 3:
            raise PolicyError(f"{_path(key)} must be a uint8 array of three dimensions.")
        frame = frame.transpose(1, 2, 0) if inputs.channels_first else frame
        height, width = inputs.size or (camera.height, camera.width)
        same_aspect = frame.size and frame.shape[0] * width == frame.shape[1] * height
        fits = frame.shape[:2] == inputs.size if inputs.size else same_aspect
        if frame.shape[2] != 3 or not fits:
            raise PolicyError(f"{_path(key)} has shape {frame.shape}, not ({height}, {width}, 3).")
        if inputs.size:
            frame = frame[self._window(camera.height, camera.width)]
        return self._converter.frame(frame)

    def _window(self, height: int, width: int) -> tuple[slice, slice]:
        """The rows and columns that a resized frame fills, rounded as openpi rounds them."""
        assert self._inputs.size is not None
        rows, columns = self._inputs.size
        if not self._inputs.pad:
            return slice(0, rows), slice(0, columns)
        ratio = max(width / columns, height / rows)
        height, width = int(height / ratio), int(width / ratio)
        top, left = (rows - height) // 2, (columns - width) // 2
        return slice(top, top + height), slice(left, left + width)

    def _find_problems(self) -> Iterator[InputError | str]:
        protocol, inputs = self._protocol, self._inputs
        for camera in sorted({*(inputs.images or ())} - {*self._cameras}):
            yield InputError.unknown("camera in policy.observation.images", camera, self._cameras)
        labels = protocol.proprioception
        if inputs.state == ["states"] and labels and labels[0].startswith("joint_state_"):
            # A vla-eval server would find no state, and might carry on without it.
            yield (
                "vla-eval sends this benchmark's state under another key. "
                "Give policy.observation.state=joint_state."
            )
        if self._hand and {*_ANGLES} <= {*labels}:
            labels += _QUATERNION
        for value in self._state_values:
            if isinstance(value, str) and value not in labels:
                yield InputError.unknown("value in policy.observation.state_values", value, labels)
        others = (inputs.state, inputs.instruction, inputs.task_key, inputs.restart)
        keys = sorted([*self._images.values(), *filter(None, others)])
        for key, following in itertools.pairwise(keys):
            if following[: len(key)] == key:
                yield f"policy.observation uses the key {_path(key)} twice."


def _keys_by_sentence(protocol: Protocol) -> dict[str, str]:
    """A sentence that several tasks share is left out, so that a probe refuses it."""
    keys = defaultdict(set)
    for task in protocol.tasks:
        if not task.subtasks:
            keys[task.instruction].add(protocol.key_of(task))
    unique = {sentence: each.pop() for sentence, each in keys.items() if len(each) == 1}
    return {**unique, **find_benchmark(protocol.benchmark).instructions}


def _put(message: Message, key: Sequence[str] | None, value: Any) -> None:
    if key is not None:
        for part in key[:-1]:
            message = message.setdefault(part, {})
        message[key[-1]] = value


def _find(message: Any, key: Sequence[str] | None) -> Any:
    for part in key or ():
        message = message.get(part) if isinstance(message, Mapping) else None
    return message if key else None


def _get(message: Any, key: Sequence[str]) -> Any:
    if (value := _find(message, key)) is None:
        keys = list(map(str, message)) if isinstance(message, Mapping) else type(message).__name__
        raise PolicyError(f"The message has no {_path(key)}. It is {keys!s:.300}.")
    return value


def _path(key: Sequence[str]) -> str:
    return "".join(f"[{part!r}]" for part in key)
