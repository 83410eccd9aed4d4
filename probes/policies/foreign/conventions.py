"""Between our observations and actions and those of somebody else's policy, in both directions."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
from PIL import Image

from probes.data.readers.base import Frames, flipped
from probes.envs import Camera, Gripper, InputError, Observation, Protocol, Task, find_benchmark
from probes.policies.base import Reply
from probes.policies.config import ForeignConfig
from probes.policies.replies import PolicyError, checked_chunk

Message = dict[str, Any]
Chunk = npt.NDArray[np.float32]

# A reply may hold `usage`, `decisions`, `note` and `give_up` under this key, as in `Reply`.
REPORT = "manipaudit"


class Conventions:
    """Making one checks that the config suits the protocol."""

    def __init__(self, config: ForeignConfig, protocol: Protocol) -> None:
        self._seen, self._done = config.observation, config.action
        self._chunk = config.chunk
        self._protocol = protocol
        self._space = protocol.action_space
        self._cameras = {camera.name: camera for camera in protocol.cameras}
        images = self._seen.images or {}
        if not any(images.values()):  # It says at most which to leave out.
            images = {**{name: ["images", name] for name in self._cameras}, **images}
        self._images = {name: key for name, key in images.items() if key is not None}
        self._values = self._seen.state_values or list(protocol.proprioception)
        self._task_keys = {
            **{
                task.instruction: protocol.key_of(task)
                for task in protocol.tasks
                if not task.subtasks
            },
            **find_benchmark(protocol.benchmark).instructions,
        }
        self.cameras = list(self._images)
        self._check()

    @property
    def sent(self) -> dict[str, bool]:
        """What the messages hold, as a vla-eval server would ask for it."""
        state = bool(self._seen.state and self._values)
        return {"send_wrist_image": len(self._images) > 1, "send_state": state}

    def sample(self, task: Task) -> Observation:
        """A made-up observation of a real task, to try a policy on without showing it a start."""
        key = task.subtasks[0] if task.subtasks else self._protocol.key_of(task)
        sentences = (sentence for sentence, its in self._task_keys.items() if its == key)
        sizes = {name: self._cameras[name] for name in self.cameras}
        return Observation(
            images={n: np.full((c.height, c.width, 3), 128, np.uint8) for n, c in sizes.items()},
            # Not zeros, which are no quaternion.
            proprioception=np.full(len(self._protocol.proprioception), 0.1, np.float32),
            instruction=next(sentences, task.instruction),
            task_key=key,
        )

    def write_observation(self, observation: Observation, restart: bool) -> Message:
        """`restart` says that this is the first observation under its instruction."""
        seen = self._seen
        message: Message = {}
        for name, key in self._images.items():
            _put(message, key, self._write_frame(observation.images[name]))
        ours = dict(zip(self._protocol.proprioception, observation.proprioception, strict=True))
        state = [ours[value] if isinstance(value, str) else value for value in self._values]
        _put(message, seen.state if state else None, np.array(state, np.float32))
        _put(message, seen.instruction, observation.instruction)
        _put(message, seen.task_key, observation.task_key)
        _put(message, seen.restart, restart)
        return message

    def read_reply(self, message: Any, decisions: int | None) -> Reply:
        """`decisions` is what a reply counts for if it does not say."""
        report = message.get(REPORT, {}) if isinstance(message, Mapping) else {}
        if not isinstance(report, Mapping) or set(report) - {*vars(Reply())} or "actions" in report:
            raise PolicyError(f"{REPORT!r} may hold only usage, decisions, note and give_up.")
        report = {"decisions": decisions, **report}
        if report.get("give_up"):
            return Reply(**report)
        actions = _get(message, self._done.key)
        is_one = np.ndim(actions) == 1
        chunk = checked_chunk([actions] if is_one else actions, self._space.width)[: self._chunk]
        if self._done.scale:
            chunk *= np.array(self._done.scale, np.float32)
        for ours, theirs in self._grippers():
            commands = ours.convert(chunk[:, ours.index], theirs.opened, theirs.closed)
            if self._done.binary_gripper:
                opens = np.abs(commands - ours.opened) < np.abs(commands - ours.closed)
                commands = np.where(opens, ours.opened, ours.closed)
            chunk[:, ours.index] = commands
        return Reply(chunk, **report)

    def read_observation(self, message: Any, cameras: Sequence[str], state: bool) -> Observation:
        """What a client sent: those `cameras`, and the proprioception if `state`, else zeros."""
        seen, labels = self._seen, self._protocol.proprioception
        images = {name: self._read_frame(message, self._cameras[name]) for name in cameras}
        proprioception = np.zeros(len(labels), np.float32)
        if state and seen.state:
            values = np.asarray(_get(message, seen.state))
            sound = values.dtype.kind in "fiu" and values.shape == (len(self._values),)
            if not sound or not np.isfinite(values).all():
                raise PolicyError(f"{_name(seen.state)} must be the numbers {self._values}.")
            proprioception[:] = [values[self._values.index(label)] for label in labels]
        instruction = _get(message, seen.instruction) if seen.instruction else ""
        key = _find(message, seen.task_key)
        if not isinstance(instruction, str) or not isinstance(key, str | None):
            raise PolicyError("The instruction and the task key must be text.")
        key = key or self._task_keys.get(instruction, instruction)
        return Observation(images, proprioception, instruction, key)

    def write_reply(self, actions: Chunk, decisions: int) -> Message:
        """`actions` are a chunk, or one action."""
        actions = np.array(actions, np.float32)
        for ours, theirs in self._grippers():
            column = (..., ours.index)
            actions[column] = theirs.convert(actions[column], ours.opened, ours.closed)
        if self._done.scale:
            actions /= np.array(self._done.scale, np.float32)
        message: Message = {REPORT: {"decisions": decisions}}
        _put(message, self._done.key, actions)
        return message

    def require_carried(self, cameras: Sequence[str], state: bool) -> None:
        """Refuse to serve a policy that reads what these messages do not carry."""
        lacking = [name for name in cameras if name not in self._images]
        if state:
            carried = self._values if self._seen.state else ()
            lacking += [label for label in self._protocol.proprioception if label not in carried]
        if lacking:
            raise InputError(
                f"The checkpoint reads {lacking[0]}, which policy.observation does not carry. "
                "Serve it with policy=openpi or policy=vla_eval."
            )

    def _grippers(self) -> list[tuple[Gripper, Gripper]]:
        """Ours, each beside theirs."""
        values = self._done.gripper
        return [(g, Gripper(g.index, *values) if values else g) for g in self._space.grippers]

    def _write_frame(self, frame: Frames) -> Frames:
        frame = flipped(frame, self._seen.flip)
        if self._seen.size:
            rows, columns = self._window(*frame.shape[:2])
            canvas = np.zeros((*self._seen.size, 3), np.uint8)
            size = (columns.stop - columns.start, rows.stop - rows.start)
            resized = Image.fromarray(frame).resize(size, Image.Resampling.BILINEAR)
            canvas[rows, columns] = np.asarray(resized)
            frame = canvas
        return np.array(frame.transpose(2, 0, 1) if self._seen.channels_first else frame, order="C")

    def _read_frame(self, message: Any, camera: Camera) -> Frames:
        """Any size will do that keeps the camera's shape, as a probe resizes its input."""
        key, seen = self._images[camera.name], self._seen
        frame = _get(message, key)
        if not isinstance(frame, np.ndarray) or frame.dtype != np.uint8 or frame.ndim != 3:
            raise PolicyError(f"{_name(key)} must be a uint8 array of three dimensions.")
        frame = frame.transpose(1, 2, 0) if seen.channels_first else frame
        height, width = seen.size or (camera.height, camera.width)
        alike = frame.size and frame.shape[0] * width == frame.shape[1] * height
        if frame.shape[2] != 3 or not (frame.shape[:2] == seen.size if seen.size else alike):
            raise PolicyError(f"{_name(key)} has shape {frame.shape}, not ({height}, {width}, 3).")
        if seen.size:
            frame = frame[self._window(camera.height, camera.width)]
        return np.ascontiguousarray(flipped(frame, seen.flip))

    def _window(self, height: int, width: int) -> tuple[slice, slice]:
        """Where a frame of that size lies once resized, rounded as openpi does."""
        assert self._seen.size is not None
        rows, columns = self._seen.size
        if not self._seen.pad:
            return slice(0, rows), slice(0, columns)
        ratio = max(width / columns, height / rows)
        height, width = int(height / ratio), int(width / ratio)
        top, left = (rows - height) // 2, (columns - width) // 2
        return slice(top, top + height), slice(left, left + width)

    def _check(self) -> None:
        name, space, seen, done = self._protocol.benchmark, self._space, self._seen, self._done
        if done.space and space.name not in done.space:
            raise InputError(
                f"The policy's config is for the actions {' or '.join(done.space)}, and {name} "
                f"takes {space.name}. Choose another policy= or benchmark=."
            )
        for camera in sorted({*(seen.images or ())} - {*self._cameras}):
            raise InputError.unknown("camera in policy.observation.images", camera, self._cameras)
        labels = self._protocol.proprioception
        if seen.state == ["states"] and labels and labels[0].startswith("joint_state_"):
            # Its servers would find no state, and may act as if they needed none.
            raise InputError(
                "vla-eval sends this benchmark's state under another key. "
                "Give policy.observation.state=joint_state."
            )
        for value in self._values:
            if isinstance(value, str) and value not in labels:
                raise InputError.unknown("value in policy.observation.state_values", value, labels)
        if done.scale and len(done.scale) != space.width:
            raise InputError(f"policy.action.scale needs a factor for each of {space.labels}.")
        if (done.gripper or done.binary_gripper) and not space.grippers:
            raise InputError(f"{name} has no gripper that we know. Leave out policy.action's.")
        others = (seen.state, seen.instruction, seen.task_key, seen.restart)
        keys = sorted([*self._images.values(), *filter(None, others)])
        for key, following in itertools.pairwise(keys):
            if following[: len(key)] == key:
                raise InputError(f"policy.observation uses the key {_name(key)} twice.")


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
        held = list(map(str, message)) if isinstance(message, Mapping) else type(message).__name__
        raise PolicyError(f"The message has no {_name(key)}. It is {held!s:.300}.")
    return value


def _name(key: Sequence[str]) -> str:
    return "".join(f"[{part!r}]" for part in key)
