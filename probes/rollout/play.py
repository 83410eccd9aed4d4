"""One attempt at one episode, from its reset to its outcome."""

import asyncio
import time
import uuid
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import numpy.typing as npt

from probes.envs import ActionSpace, Episode, Observation, Progress, Protocol
from probes.policies.ablation import Ablation, Ablator
from probes.policies.base import Request
from probes.policies.builtin import ExpertPolicy
from probes.policies.conversion import Conversion, Converter
from probes.policies.replies import PolicyError, ReplyInfo, checked_info
from probes.records.effort import MAX_COUNTERS, total, total_usage
from probes.records.interaction import Interaction
from probes.records.outcome import Outcome, Spent, Status
from probes.records.trace import Trace, hash_array
from probes.rollout.replica import PolicyTime, Replica
from probes.rollout.worker import Worker
from probes.system.errors import MachineryError

_MAX_ERROR_CHARACTERS = 2000


@dataclass
class Recording:
    """What to keep of an episode besides its outcome. A part that is None is not recorded.

    `actions` has each executed (steps, action width) chunk, and `turns` pairs it with the
    observation before it.
    `start` is always kept, but it includes the first observation only with `first_observation`.
    With `hold`, a success is followed by that many steps with the grippers open, and `held` says
    whether it stood. With `inspect`, the start is first examined, and `findings` has the result.
    """

    actions: list[npt.NDArray[np.float32]] | None = None
    turns: list[tuple[Observation, npt.NDArray[np.float32]]] | None = None
    video: list[npt.NDArray[np.uint8]] | None = None
    trace: Trace | None = None
    interaction: Interaction | None = None
    first_observation: bool = False
    every_camera: bool = False
    hold: int = 0
    held: bool | None = None
    inspect: Literal["with_picture", "without_picture"] | None = None
    findings: dict[str, Any] | None = None
    start: Progress | None = None
    traceback: str | None = None  # Of the exception with which the policy ended the episode.

    def add(self, observation: Observation | None, progress: Progress) -> None:
        if self.start is None:
            self.start = progress if self.first_observation else replace(progress, observation=None)
        if self.actions is not None:
            self.actions.append(progress.actions)
        if self.turns is not None and observation is not None:
            self.turns.append((observation, progress.actions))
        if self.video is not None:
            self.video += progress.video
        if self.trace is not None:
            self.trace.add(progress)
        if self.interaction is not None and observation is not None:
            self.interaction.turns[-1].actions = progress.actions.tolist()


@dataclass(frozen=True)
class Attempt:
    episode: Episode
    recording: Recording
    unbatched: bool  # Its requests share a batch with no others.
    is_retry: bool
    conversion: Conversion | None = None
    ablation: Ablation | None = None


@dataclass
class _EpisodeLog:
    began: float = field(default_factory=time.monotonic)
    status: Status = "ok"
    error: str | None = None
    gave_up: bool = False
    instruction: str | None = None
    calls: int = 0
    chunk: int = 0
    out_of_range: int = 0
    executed: list[npt.NDArray[np.float32]] = field(default_factory=list)
    timing: PolicyTime = field(default_factory=PolicyTime)
    infos: list[ReplyInfo] = field(default_factory=list)
    counters: set[tuple[str, str]] = field(default_factory=set)

    def add(self, info: ReplyInfo) -> None:
        for model, use in (info.usage or {}).items():
            self.counters.update((model, counter) for counter in list(use) or [""])
        if len(self.counters) > MAX_COUNTERS:  # The outcome must fit on one journal line.
            raise PolicyError(f"An episode may report at most {MAX_COUNTERS} counters of usage.")
        self.infos.append(info)


async def play(attempt: Attempt, protocol: Protocol, worker: Worker, replica: Replica) -> Outcome:
    """Run an episode. A fault raises `MachineryError`, and the attempt then has no outcome."""
    episode, recording = attempt.episode, attempt.recording
    policy, log = replica.policy, _EpisodeLog()
    cameras = [c.name for c in protocol.cameras] if policy.cameras is None else list(policy.cameras)
    converter = Converter(attempt.conversion or Conversion(), protocol)
    ablator = Ablator(attempt.ablation, protocol, episode)
    horizon = protocol.task(episode.task).horizon
    handle, seed, instruction = uuid.uuid4().hex, episode.derive_seed("policy"), None

    progress: Progress = await worker.call(
        "start",
        episode=episode,
        cameras=ablator.cameras_to_render(converter.cameras_to_render(cameras)),
        video=recording.video is not None,
        trace=recording.trace is not None,
        every_camera=recording.every_camera,
        other_goal=ablator.other_goal,
    )
    log.executed.append(progress.actions)
    recording.add(None, progress)
    if recording.inspect:
        wants_picture = recording.inspect == "with_picture"
        recording.findings = await worker.call("inspect_start", picture=wants_picture)
    try:
        await replica.begin(handle)
        while (seen := progress.observation) is not None:
            observation = ablator.observation(seen)
            if seen.instruction != instruction:
                instruction = seen.instruction
                log.instruction = log.instruction or observation.instruction
                await replica.instruct(handle, observation.instruction)
            if recording.interaction is not None:  # Now, as the policy may modify the frames.
                await asyncio.to_thread(
                    recording.interaction.add_observation, observation, progress.steps
                )
            log.calls += 1
            if isinstance(policy, ExpertPolicy):
                progress = await _advance_expert(worker, policy)
                log.add(ReplyInfo(decisions=len(progress.actions)))
            else:
                request = Request(converter.observation(observation), handle, seed, progress.steps)
                reply = await replica.act(request, attempt.unbatched, log.timing)
                log.add(info := checked_info(reply))
                if recording.interaction is not None:
                    recording.interaction.add_reply(info.model_dump())
                if reply.give_up:
                    log.gave_up = True
                    break
                chunk = converter.actions(reply.actions)[:horizon]
                try:
                    progress = await (
                        worker.call("advance_towards", targets=chunk)
                        if converter.gives_targets
                        else worker.call("advance", chunk=chunk)
                    )
                except MachineryError as error:
                    if not policy.one_try:
                        raise
                    progress = replace(progress, sim_error=str(error).strip().splitlines()[-1])
                    break
            log.chunk = max(log.chunk, len(progress.actions))
            log.executed.append(progress.actions)
            if not converter.gives_targets:
                log.out_of_range += _count_out_of_range(progress.actions, protocol.action_space)
            recording.add(observation, progress)
    except PolicyError as error:
        log.status, log.error = "policy_error", str(error)
        recording.traceback = error.traceback
    except TimeoutError:
        log.status, log.error = "timeout", "The policy did not answer in time."
    finally:
        replica.end(handle)
    if progress.sim_error is not None:
        log.status, log.error = "sim_error", progress.sim_error
    if recording.hold and progress.score == protocol.top_score:
        after: Progress = await worker.call("hold", steps=recording.hold)
        recording.held = after.sim_error is None and after.score == protocol.top_score
        recording.add(None, after)
    return _outcome(episode, progress, log)


async def _advance_expert(worker: Worker, expert: ExpertPolicy) -> Progress:
    noise = {"size": expert.disturbance, "push": expert.push}
    progress: Progress = await (
        worker.call("advance_disturbed_expert", steps=expert.chunk, **noise)
        if any(noise.values())
        else worker.call("advance_expert", steps=expert.chunk)
    )
    return progress


def _count_out_of_range(actions: npt.NDArray[np.float32], space: ActionSpace) -> int:
    """The steps with a value that is beyond its range by more than half of that range's width."""
    low, high = np.array(space.low), np.array(space.high)
    margin = np.where(high > low, (high - low) / 2, np.inf)
    return int(((actions < low - margin) | (actions > high + margin)).any(axis=1).sum())


def _outcome(episode: Episode, progress: Progress, log: _EpisodeLog) -> Outcome:
    # A call that failed told us nothing, so its decisions and usage are unknown.
    infos = log.infos + [ReplyInfo()] * (log.calls - len(log.infos))
    usage = [info.usage for info in infos if info.usage is not None]
    spent = {**progress.seconds, "policy": log.timing.seconds, "batches": log.timing.batches}
    return Outcome(
        task=episode.task,
        episode=episode.index,
        condition=episode.condition,
        instruction=log.instruction,
        score=progress.score,
        peak_score=progress.peak_score,
        status=log.status,
        steps=progress.steps,
        policy_calls=log.calls,
        decisions=total(info.decisions for info in infos),
        start_hash=progress.start_hash,
        state_hash=progress.state_hash,
        step_hashes=progress.step_hashes,
        last_hash=progress.last_hash,
        actions_hash=hash_array(np.concatenate(log.executed)),
        chunk=log.chunk,
        steps_out_of_range=log.out_of_range or None,
        followed=progress.followed,
        cost=progress.cost,
        gave_up=log.gave_up,
        usage=total_usage(usage) if infos and len(usage) == len(infos) else None,
        error=log.error and log.error[:_MAX_ERROR_CHARACTERS].encode(errors="replace").decode(),
        seconds=round(time.monotonic() - log.began, 5),
        spent=Spent(**{part: round(amount, 5) for part, amount in spent.items()}),
    )
