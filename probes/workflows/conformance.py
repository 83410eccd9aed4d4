"""The rules that every adapter must keep, checked on a few starts of the real simulator."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from probes.envs import Episode, Progress, Protocol, SetupError
from probes.records.trace import Trace
from probes.rollout.engine import Engine
from probes.rollout.plan import Plan
from probes.rollout.pool import PoolOptions
from probes.system.errors import MachineryError

_STARTS = 6  # Fewer would line up with an object's coordinates by chance.
_STIRRING_STEPS = 8
_LEAST_SPREAD = 1e-4  # Metres or radians. Physics couples an arm to its scene by less.
_SAME_LINE = 1 - 1e-5  # A correlation.


@dataclass(frozen=True)
class Finding:
    """`holds` is None if the adapter does not tell enough to find out."""

    rule: str
    holds: bool | None
    detail: str


@dataclass(frozen=True)
class _Trial:
    """An episode's start, and a few steps that leave a mess for the next."""

    episode: Episode
    start: Progress
    stirred: Progress

    def differs_from(self, other: "_Trial") -> str | None:
        ours, theirs = self._parts(), other._parts()
        return next((name for name in ours if ours[name] != theirs[name]), None)

    def _parts(self) -> dict[str, Any]:
        (trace := Trace()).add(self.start)
        trace.add(self.stirred)
        seen = self.start.observation
        return {
            "start as drawn": self.start.start_hash,
            "first state": self.start.state_hash,
            "instruction": seen and seen.instruction,
            "proprioception": seen and np.asarray(seen.proprioception).tobytes(),
            "states under the same actions": trace.states,
            "frames": trace.frames,
        }


def check_conformance(plan: Plan, options: PoolOptions) -> list[Finding]:
    """Starts of the first task, and one of the last, on one worker and then on another."""
    count = min(_STARTS, plan.protocol.condition(plan.condition).test_starts or _STARTS)
    episodes = [plan.episode(plan.tasks[0], index) for index in range(count)]
    episodes += [plan.episode(task, 0) for task in plan.tasks[1:][-1:]]
    try:
        with Engine(plan.protocol, options) as engine:
            trials = [_try(engine, plan.protocol, episode) for episode in episodes]
        with Engine(plan.protocol, options) as engine:
            again = _try(engine, plan.protocol, episodes[0])
            backwards = [_try(engine, plan.protocol, episode) for episode in episodes[::-1]]
            gripper = _check_grippers(engine, plan.protocol, episodes[0])
    except (MachineryError, SetupError) as error:
        return [Finding("runs", False, str(error).strip().rpartition("\n")[2])]
    observations = _check_observations(trials, plan.protocol)
    starts = trials[:count]
    return [
        _check_alike("starts repeat", trials[:1], [again], "on a new worker"),
        _check_variety(starts),
        _check_alike("starts ignore order", trials, backwards[::-1], "in reverse order"),
        observations,
        _check_leaks(starts, plan.protocol)
        if observations.holds
        else Finding("nothing privileged", None, "The observations are not sound."),
        gripper,
    ]


def _try(engine: Engine, protocol: Protocol, episode: Episode) -> _Trial:
    cameras, space = [camera.name for camera in protocol.cameras], protocol.action_space
    start = engine.call("start", episode=episode, cameras=cameras, trace=True)
    push = episode.stream("conformance").uniform(-0.2, 0.2, space.width)
    action = engine.call("idle_action") + push * np.subtract(space.high, space.low)
    for gripper in space.grippers:
        action[gripper.index] = gripper.closed
    chunk = np.tile(np.clip(action, space.low, space.high), (_STIRRING_STEPS, 1))
    return _Trial(episode, start, engine.call("advance", chunk=chunk.astype(np.float32)))


def _check_alike(rule: str, first: Sequence[_Trial], second: Sequence[_Trial], how: str) -> Finding:
    for one, other in zip(first, second, strict=True):
        if part := one.differs_from(other):
            return Finding(rule, False, f"{one.episode} differs {how} in its {part}.")
    return Finding(rule, True, f"States and frames are the same {how}, to the bit.")


def _check_variety(trials: Sequence[_Trial]) -> Finding:
    rule = "starts differ"
    for one, other in itertools.combinations(trials, 2):
        a, b = one.start, other.start
        if a.start_hash == b.start_hash or a.state_hash == b.state_hash:
            return Finding(rule, False, f"{one.episode} and {other.episode} start alike.")
    return Finding(rule, len(trials) > 1 or None, f"Compared {len(trials)} starts.")


def _check_observations(trials: Sequence[_Trial], protocol: Protocol) -> Finding:
    rule = "observations match"
    wanted = {
        camera.name: f"uint8 {(camera.height, camera.width, 3)}" for camera in protocol.cameras
    }
    wanted["proprioception"] = f"float32 {(len(protocol.proprioception),)}"
    frames = []
    for trial in trials:
        first, last = trial.start.observation, trial.stirred.observation
        if first is None:
            return Finding(rule, False, f"{trial.episode} is over before its first step.")
        task = protocol.task(trial.episode.task)
        for seen in filter(None, (first, last)):
            arrays: dict[str, Any] = {**seen.images, "proprioception": seen.proprioception}
            for name, array in arrays.items():
                found = f"{getattr(array, 'dtype', type(array).__name__)} {np.shape(array)}"
                if found != wanted.get(name):
                    return Finding(rule, False, f"{name} is {found}, not {wanted.get(name)}.")
            if not np.isfinite(seen.proprioception).all():
                return Finding(rule, False, "The proprioception holds NaN or infinity.")
            if blank := [name for name, frame in seen.images.items() if not np.ptp(frame)]:
                return Finding(rule, False, f"{blank[0]} shows nothing.")
            keys = task.subtasks or (task.name, seen.instruction)
            if not seen.instruction or seen.task_key not in keys:
                return Finding(rule, False, "An instruction is empty, or a task key unknown.")
        frames += [(frame, last.images[name]) for name, frame in first.images.items() if last]
    if frames and all(np.array_equal(*pair) for pair in frames):
        return Finding(rule, False, "No frame changes when the robot moves.")
    return Finding(rule, True, "; ".join(f"{name} {kind}" for name, kind in wanted.items()))


def _check_leaks(trials: Sequence[_Trial], protocol: Protocol) -> Finding:
    """Look for an object's coordinate among the numbers, scaled or relative to the robot's."""
    rule, rows = "nothing privileged", []
    for trial in trials:
        seen = trial.start.observation
        assert seen is not None
        told = re.findall(r"-?\d+\.\d+", seen.instruction)
        rows.append(
            dict(zip(protocol.proprioception, seen.proprioception.tolist(), strict=True))
            | {f"number {i + 1} of the instruction": float(text) for i, text in enumerate(told)}
        )
    shown = _varying(rows)
    for (a, one), (b, other) in itertools.combinations(list(shown.items()), 2):
        shown |= {f"{a} + {b}": one + other, f"{a} - {b}": one - other}
    poses = [trial.start.poses.items() for trial in trials]
    hidden = _varying([{(n, i): v for n, pose in p for i, v in enumerate(pose)} for p in poses])
    if not hidden or len(trials) < _STARTS:
        return Finding(rule, None, "The adapter tells of no object that moves between starts.")
    for (label, values), ((name, _), truth) in itertools.product(shown.items(), hidden.items()):
        if values.std() > _LEAST_SPREAD and abs(np.corrcoef(values, truth)[0, 1]) > _SAME_LINE:
            return Finding(rule, False, f"{label} gives away the pose of {name}.")
    return Finding(rule, True, f"No value follows any of {len(hidden)} coordinates of objects.")


def _varying(rows: Sequence[dict[Any, float]]) -> dict[Any, Any]:
    """The columns that every row has, and that are not constant."""
    keys = [key for key in rows[0] if all(key in row for row in rows)]
    columns = {key: np.array([row[key] for row in rows]) for key in keys}
    return {key: column for key, column in columns.items() if column.std() > _LEAST_SPREAD}


def _check_grippers(engine: Engine, protocol: Protocol, episode: Episode) -> Finding:
    """Close them all, and then open one after another."""
    rule, space = "open opens the gripper", protocol.action_space
    engine.call("start", episode=episode)
    action = np.array(engine.call("idle_action"), np.float32)
    if not space.grippers or len(engine.call("finger_gaps")) != len(space.grippers):
        return Finding(rule, None, "The adapter does not measure a gripper's fingers.")

    steps = max(10, round(protocol.control_hz))
    if steps * (len(space.grippers) + 1) > protocol.task(episode.task).horizon:
        return Finding(rule, None, "The horizon is too short to close and open it.")

    def gaps_after_a_second() -> list[float]:
        engine.call("advance", chunk=np.tile(action, (steps, 1)))
        return list(engine.call("finger_gaps"))

    for gripper in space.grippers:
        action[gripper.index] = gripper.closed
    gaps, details = gaps_after_a_second(), []
    for number, gripper in enumerate(space.grippers):
        action[gripper.index] = gripper.opened
        closed, opened = gaps[number], (gaps := gaps_after_a_second())[number]
        label = f"{space.labels[gripper.index]}={gripper.opened:g}"
        details.append(f"{label} takes the fingers from {closed:.3g} to {opened:.3g} apart.")
        if opened - closed <= 0.1 * abs(opened):
            return Finding(rule, False, details[-1])
    return Finding(rule, True, " ".join(details))
