"""The rules that every adapter must follow, checked on a few starts of the real simulator."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from probes.envs import Episode, Progress, Protocol, SetupError, find_benchmark
from probes.records.trace import Trace
from probes.rollout.engine import Engine
from probes.rollout.plan import Plan
from probes.rollout.pool import PoolOptions
from probes.system.errors import MachineryError
from probes.system.text import counted

_STARTS = 6  # With fewer, a value could correlate with an object's coordinate by chance.
_MOVING_STEPS = 8
_MIN_SPREAD = 1e-4  # Metres or radians. The scene disturbs a resting arm by less than this.
_LEAK = 1 - 1e-5  # A correlation above this gives a coordinate away.


@dataclass(frozen=True)
class Finding:
    """`holds` is None if the adapter gives no way to check the rule."""

    rule: str
    holds: bool | None
    detail: str


@dataclass(frozen=True)
class _Trial:
    """An episode's start, and its state after a few steps that move the arm and close the hand."""

    episode: Episode
    start: Progress
    moved: Progress

    def evidence(self) -> dict[str, object]:
        """What must be equal whenever this episode is played, by its name in a message."""
        (trace := Trace()).add(self.start)
        trace.add(self.moved)
        observation = self.start.observation
        return {
            "start as drawn": self.start.start_hash,
            "first state": self.start.state_hash,
            "instruction": observation and observation.instruction,
            "proprioception": observation and np.asarray(observation.proprioception).tobytes(),
            "states under the same actions": trace.states,
            "frames": trace.frames,
        }


def check_conformance(plan: Plan, options: PoolOptions) -> list[Finding]:
    """Play a few starts of the first task and one of the last, on one worker and then another."""
    condition = plan.protocol.condition(plan.condition)
    offered = condition.test_starts if plan.is_even else plan.counts[plan.tasks[0].name]
    count = min(_STARTS, offered or condition.layouts or _STARTS)
    episodes = [plan.episode(plan.tasks[0], index) for index in range(count)]
    episodes += [plan.episode(task, 0) for task in plan.tasks[1:][-1:]]
    try:
        with Engine(plan.protocol, options) as engine:
            engine.require_files(plan)
            trials = [_play(engine, plan.protocol, episode) for episode in episodes]
        with Engine(plan.protocol, options) as engine:
            again = _play(engine, plan.protocol, episodes[0])
            backwards = [_play(engine, plan.protocol, episode) for episode in episodes[::-1]]
            gripper = _check_grippers(engine, plan.protocol, episodes[0])
    except (MachineryError, SetupError) as error:
        return [Finding("runs", False, str(error).strip().rpartition("\n")[2])]
    observations = _check_observations(trials, plan.protocol)
    starts = trials[:count]
    return [
        _check_equal("starts repeat", trials[:1], [again], "on a new worker"),
        _check_variety(starts, plan.protocol),
        _check_equal("starts ignore order", trials, backwards[::-1], "in reverse order"),
        observations,
        _check_leaks(starts, plan.protocol)
        if observations.holds
        else Finding("nothing privileged", None, "The observations do not match the protocol."),
        gripper,
    ]


def _play(engine: Engine, protocol: Protocol, episode: Episode) -> _Trial:
    cameras, space = [camera.name for camera in protocol.cameras], protocol.action_space
    start = engine.call("start", episode=episode, cameras=cameras, trace=True)
    push = episode.stream("conformance").uniform(-0.2, 0.2, space.width)
    action = engine.call("idle_action") + push * np.subtract(space.high, space.low)
    for gripper in space.grippers:
        action[gripper.index] = gripper.closed
    chunk = np.tile(np.clip(action, space.low, space.high), (_MOVING_STEPS, 1))
    return _Trial(episode, start, engine.call("advance", chunk=chunk.astype(np.float32)))


def _check_equal(rule: str, first: Sequence[_Trial], second: Sequence[_Trial], how: str) -> Finding:
    for trial, repeat in zip(first, second, strict=True):
        expected = trial.evidence()
        for part, value in repeat.evidence().items():
            if value != expected[part]:
                return Finding(rule, False, f"{trial.episode} differs {how} in its {part}.")
    return Finding(rule, True, f"States and frames are bit for bit the same {how}.")


def _check_variety(trials: Sequence[_Trial], protocol: Protocol) -> Finding:
    rule = "starts differ"
    # A perturbation may leave the state alone, and change what the policy sees or is told.
    is_perturbed = find_benchmark(protocol.benchmark).perturbations is not None
    for a, b in itertools.combinations(trials, 2):
        looks_different = is_perturbed and _first_observation(a) != _first_observation(b)
        has_same_state = a.start.state_hash == b.start.state_hash and not looks_different
        if a.start.start_hash == b.start.start_hash or has_same_state:
            return Finding(rule, False, f"{a.episode} and {b.episode} have the same start.")
    return Finding(rule, len(trials) > 1 or None, f"Compared {counted(len(trials), 'start')}.")


def _first_observation(trial: _Trial) -> list[object]:
    seen = trial.start.observation
    frames = [np.asarray(frame).tobytes() for frame in seen.images.values()] if seen else []
    return [seen and seen.instruction, *frames]


def _check_observations(trials: Sequence[_Trial], protocol: Protocol) -> Finding:
    rule = "observations match"
    expected = {
        camera.name: f"uint8 {(camera.height, camera.width, 3)}" for camera in protocol.cameras
    }
    expected["proprioception"] = f"float32 {(len(protocol.proprioception),)}"
    frames = []
    for trial in trials:
        first, last = trial.start.observation, trial.moved.observation
        if first is None:
            return Finding(rule, False, f"{trial.episode} is over before its first step.")
        task = protocol.task(trial.episode.task)
        for observation in filter(None, (first, last)):
            arrays: dict[str, Any] = {
                **observation.images,
                "proprioception": observation.proprioception,
            }
            for name, array in arrays.items():
                actual = f"{getattr(array, 'dtype', type(array).__name__)} {np.shape(array)}"
                if actual != expected.get(name):
                    return Finding(rule, False, f"{name} is {actual}, not {expected.get(name)}.")
            if not np.isfinite(observation.proprioception).all():
                return Finding(rule, False, "The proprioception holds NaN or infinity.")
            if blank := [name for name, frame in observation.images.items() if not np.ptp(frame)]:
                return Finding(rule, False, f"{blank[0]} shows nothing.")
            keys = task.subtasks or (task.name, task.instruction, observation.instruction)
            if not observation.instruction or observation.task_key not in keys:
                return Finding(rule, False, "An instruction is empty, or a task key unknown.")
        frames += [(frame, last.images[name]) for name, frame in first.images.items() if last]
    if frames and all(np.array_equal(*pair) for pair in frames):
        return Finding(rule, False, "No frame changes when the robot moves.")
    return Finding(rule, True, "; ".join(f"{name} {kind}" for name, kind in expected.items()))


def _check_leaks(trials: Sequence[_Trial], protocol: Protocol) -> Finding:
    """Look for an object's coordinate in an observation, also scaled or relative to the hand."""
    rule, rows = "nothing privileged", []
    for trial in trials:
        observation = trial.start.observation
        assert observation is not None
        numbers = re.findall(r"-?\d+\.\d+", observation.instruction)
        rows.append(
            dict(zip(protocol.proprioception, observation.proprioception.tolist(), strict=True))
            | {f"number {i + 1} of the instruction": float(text) for i, text in enumerate(numbers)}
        )
    shown = _varying(rows)
    for a, b in itertools.combinations(list(shown), 2):
        shown |= {f"{a} + {b}": shown[a] + shown[b], f"{a} - {b}": shown[a] - shown[b]}
    poses = [trial.start.poses.items() for trial in trials]
    hidden = _varying([{(n, i): v for n, pose in p for i, v in enumerate(pose)} for p in poses])
    if len(trials) < _STARTS:
        return Finding(rule, None, f"It takes {_STARTS} starts, and there are {len(trials)}.")
    if not hidden:
        return Finding(rule, None, "The adapter reports no object that moves between starts.")
    for (label, values), ((name, _), truth) in itertools.product(shown.items(), hidden.items()):
        if values.std() > _MIN_SPREAD and abs(np.corrcoef(values, truth)[0, 1]) > _LEAK:
            return Finding(rule, False, f"{label} gives away the pose of {name}.")
    return Finding(rule, True, f"No value follows any of {len(hidden)} coordinates of objects.")


def _varying(rows: Sequence[dict[Any, float]]) -> dict[Any, Any]:
    """The columns that every row has and that are not constant, each as a (rows,) array."""
    keys = [key for key in rows[0] if all(key in row for row in rows)]
    columns = {key: np.array([row[key] for row in rows]) for key in keys}
    return {key: column for key, column in columns.items() if column.std() > _MIN_SPREAD}


def _check_grippers(engine: Engine, protocol: Protocol, episode: Episode) -> Finding:
    """Close all the grippers, and then open one after another."""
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
