"""The interface that a benchmark's adapter implements, and the episode loop built on it."""

from __future__ import annotations

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import numpy.typing as npt

from .disturbance import Disturbance
from .episode import Episode, hash_start, hash_state
from .errors import PhysicsError
from .progress import HASH_DIGITS, HASH_STRIDE, Floats, Image, Observation, Poses, Progress
from .protocol import Protocol, video_stride
from .stillness import WINDOW_SECONDS, watch_objects


class Simulator(ABC):
    """Runs one episode at a time, a chunk at a time, and renders only frames that are read."""

    spare_bytes = 0
    """The memory that it may use to cache scenes."""

    def __init__(self, protocol: Protocol) -> None:
        self.protocol = protocol

    def start(
        self,
        episode: Episode,
        cameras: Sequence[str] = (),
        video: bool = False,
        trace: bool = False,
        every_camera: bool = False,
        other_goal: str | None = None,
    ) -> Progress:
        """Begin an episode whose observations hold `cameras`.

        A `video` has the first camera's frames, or with `every_camera` each camera's in turn.
        `other_goal` names another task. Reaching its goal ends the episode too, with no score.
        """
        self._task = self.protocol.task(episode.task)
        self.protocol.condition(episode.condition)  # Refuses one that was not declared.
        self._episode = episode
        self._disturbance: Disturbance | None = None
        self._other_goal, self._followed = other_goal, False
        self._cameras = cameras
        self._filmed = self.protocol.cameras[: None if every_camera else 1] if video else ()
        self._tracing = trace
        self._trace: list[tuple[str, int]] = []
        self._steps = self._score = self._peak_score = 0
        began = time.perf_counter()
        self._start_hash = hash_start(episode.task, self.reset(episode))
        self._state_hash, self._step_hashes = self._hash_state(), ""
        self._poses = self.object_poses()
        self._seconds = {"reset": time.perf_counter() - began, "physics": 0.0, "rendering": 0.0}
        return self._report([], self._film(is_last=False))

    def advance(self, chunk: Floats) -> Progress:
        """Execute a (steps, width) chunk, or as much of it as the episode lasts."""
        return self._execute(len(chunk), chunk.__getitem__)

    def advance_towards(self, targets: Floats) -> Progress:
        """Like `advance`, for rows that give the pose to go to: see `action_towards`."""
        return self._execute(len(targets), lambda step: self.action_towards(targets[step]))

    def hold(self, steps: int) -> Progress:
        """After an episode's end, open the grippers and wait. The last step is scored."""
        action = self._open_and_idle()
        return self._execute(steps, lambda _: action, past_the_end=True, observes=False)

    def inspect_start(self, picture: bool) -> dict[str, Any]:
        """Check the current start for overlaps, and then idle to see what moves or is solved."""
        poses, action, reports = self.object_poses(), self._open_and_idle(), []
        findings = {
            "instruction": self.instruction(),
            "picture": self.render(self.protocol.cameras[0].name) if picture else None,
            "overlaps": self.start_overlaps(),
            "targets": {name: poses[name][:3] for name in self.target_objects()},
        }

        def wait() -> bool:
            steps = math.ceil(WINDOW_SECONDS * self.protocol.control_hz)
            reports.append(self._execute(steps, lambda _: action, observes=False))
            return reports[-1].sim_error is None and not self._is_over()

        moves = watch_objects(self.object_poses, wait)
        has_own_idle = type(self).idle_action is not Simulator.idle_action
        is_idle = has_own_idle or self.protocol.action_space.translations  # Zeros may be a pose.
        return findings | {
            "solved_idle": self._peak_score > 0,
            "moves": moves if moves and is_idle else None,
            "sim_error": reports[-1].sim_error if is_idle else None,
        }

    def advance_expert(self, steps: int) -> Progress:
        """Let the scripted expert, which sees the true state, choose the next actions."""
        if self.expert_has_finished():  # Play out the idle rest without rendering it.
            steps = self._task.horizon
        return self._execute(steps, lambda _: self.expert_action())

    def advance_disturbed_expert(self, steps: int, size: float, push: float = 0.0) -> Progress:
        """Execute the expert's actions with noise added, but report them as it chose them."""
        if self.expert_has_finished():  # Noise could undo its work.
            return self.advance_expert(steps)
        space, chosen = self.protocol.action_space, []
        self._disturbance = self._disturbance or Disturbance(self._episode, space)
        noise = self._disturbance.for_chunk(steps, size, push)

        def disturbed(step: int) -> Floats:
            chosen.append(self.expert_action())
            return np.asarray(np.clip(chosen[-1] + noise[step], space.low, space.high), np.float32)

        progress = self._execute(steps, disturbed)
        return replace(progress, actions=np.array(chosen, np.float32).reshape(-1, space.width))

    @abstractmethod
    def reset(self, episode: Episode) -> npt.NDArray[np.float64]:
        """Go to the episode's start, whatever ran before. Return every value that was drawn.

        Their hash identifies the start, so they must be the same on every machine.
        """

    @abstractmethod
    def step(self, action: Floats) -> int:
        """Take one control step and return the score of the new state, or raise `PhysicsError`."""

    @abstractmethod
    def render(self, camera: str) -> Image:
        """An upright (height, width, 3) frame. Rendering must not change the state."""

    @abstractmethod
    def proprioception(self) -> Floats:
        """The robot's own state, as (values,). It must say nothing about objects or goals."""

    @abstractmethod
    def physical_state(self) -> npt.NDArray[np.float64]:
        """Everything that decides what happens next, fixtures included."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """The `packages` (name to version) and the `renderer` that results depend on."""

    def expert_action(self) -> Floats:
        """The scripted expert's next action, within the action space, for a task that has one."""
        raise NotImplementedError(f"{self.protocol.benchmark} has no scripted expert.")

    def action_towards(self, target: Floats) -> Floats:
        """The action that sends the hand to a pose, for a benchmark that declares `hand`.

        `target` is an action with a position in place of the translation, and a rotation vector in
        place of the rotation. Both are in the frame of the proprioception.
        """
        raise NotImplementedError(f"{self.protocol.benchmark} takes no absolute actions.")

    def check_scene(self) -> list[str]:
        """Compare a known scene of the official protocol with its reference; list what differs."""
        return []

    def require_files(self, condition: str, task: str, episodes: int) -> None:
        """Raise `SetupError` if one of a task's first test starts needs a file that is absent.

        It is called only for a benchmark that declares `perturbations`.
        """
        return

    def cost(self) -> float | None:
        """The episode's safety cost so far, for a benchmark that reports one beside the score."""
        return None

    def instruction(self) -> str:
        """The current instruction. Override it if a condition or a subtask changes that."""
        return self._task.instruction

    def task_key(self) -> str:
        """The text by which a language-free policy identifies the current task."""
        return self.instruction() if self.protocol.task_key == "instruction" else self._task.name

    def object_poses(self) -> Poses:
        """The poses of the objects that move between starts. Empty if they are not known."""
        return {}

    def target_objects(self) -> list[str]:
        """Those of `object_poses` that the task is about."""
        return list(self.object_poses())

    def start_overlaps(self) -> dict[str, float] | None:
        """The metres by which pairs of bodies overlap in the start, or None if that is not known.

        A key names the two bodies.
        """
        return None

    def has_reached(self, task: str) -> bool:
        """Whether another task's goal holds now, for a benchmark that declares `other_goals`."""
        raise NotImplementedError(f"{self.protocol.benchmark} judges only a task's own goal.")

    def finger_gaps(self) -> list[float]:
        """How far apart each gripper's fingers really are, in any unit. Empty if not known."""
        return []

    def idle_action(self) -> Floats:
        """An action that keeps the arms where they are, whatever it does to the grippers."""
        return np.zeros(self.protocol.action_space.width, np.float32)

    def has_failed(self) -> bool:
        """Whether the episode is lost before its horizon."""
        return False

    def expert_has_finished(self) -> bool:
        """Whether the expert is done, and only waits for the last step to be scored."""
        return False

    def _open_and_idle(self) -> Floats:
        action = np.array(self.idle_action(), np.float32)
        for gripper in self.protocol.action_space.grippers:
            action[gripper.index] = gripper.opened
        return action

    def _execute(
        self,
        count: int,
        choose: Callable[[int], Floats],
        past_the_end: bool = False,
        observes: bool = True,
    ) -> Progress:
        actions: list[Floats] = []
        video: list[Image] = []
        instruction = self.instruction()
        while len(actions) < count and (past_the_end or not self._is_over()):
            if self.instruction() != instruction:  # The chunk was chosen for the previous subtask.
                break
            began = time.perf_counter()
            actions.append(choose(len(actions)))
            self._steps += 1
            try:
                self._score = self.step(actions[-1])
            except PhysicsError as error:
                return self._report(actions, video, sim_error=str(error))
            if self._other_goal is not None and not self._score:
                self._followed = self.has_reached(self._other_goal)
            self._seconds["physics"] += time.perf_counter() - began
            self._peak_score = max(self._peak_score, self._score)
            video += self._film(is_last=not past_the_end and self._is_over())
            if self._steps % HASH_STRIDE == 0:
                self._step_hashes += self._hash_state()[:HASH_DIGITS]
            if self._tracing:
                self._trace.append((self._hash_state(), self._score))
        return self._report(actions, video, observes=observes)

    def _hash_state(self) -> str:
        return hash_state(self._task.name, self.physical_state())

    def _is_over(self) -> bool:
        won = self.protocol.success_rule == "any_step" and self._score == self.protocol.top_score
        return won or self._followed or self._steps >= self._task.horizon or self.has_failed()

    def _film(self, is_last: bool) -> list[Image]:
        due = is_last or self._steps % video_stride(self.protocol.control_hz) == 0
        return [self._draw(camera.name) for camera in self._filmed if due]

    def _draw(self, camera: str) -> Image:
        began = time.perf_counter()
        frame = self.render(camera)
        self._seconds["rendering"] += time.perf_counter() - began
        return frame

    def _observe(self) -> Observation:
        return Observation(
            images={camera: self._draw(camera) for camera in self._cameras},
            proprioception=self.proprioception(),
            instruction=self.instruction(),
            task_key=self.task_key(),
        )

    def _report(
        self,
        actions: list[Floats],
        video: list[Image],
        sim_error: str | None = None,
        observes: bool = True,
    ) -> Progress:
        trace, self._trace = self._trace, []
        # If only the last step is scored, a policy must not gain by stopping at a good moment.
        reached_end = self._steps >= self._task.horizon and sim_error is None
        counts = self.protocol.success_rule == "any_step" or reached_end
        goes_on = observes and sim_error is None and not self._is_over()
        return Progress(
            observation=self._observe() if goes_on else None,
            actions=np.array(actions, np.float32).reshape(-1, self.protocol.action_space.width),
            video=video,
            trace=trace,
            steps=self._steps,
            score=self._score if counts else 0,
            peak_score=self._peak_score,
            start_hash=self._start_hash,
            state_hash=self._state_hash,
            last_hash="" if sim_error is not None else self._hash_state(),
            step_hashes=self._step_hashes,
            followed=None if self._other_goal is None else self._followed,
            cost=self.cost(),
            poses=self._poses,
            sim_error=sim_error,
            seconds=dict(self._seconds),
        )
