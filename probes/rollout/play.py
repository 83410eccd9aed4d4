"""One try at one episode, from its start to its outcome."""

import time
import uuid
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import numpy.typing as npt
from pydantic import ConfigDict, TypeAdapter, ValidationError

from probes.envs import Episode, Observation, Progress, Protocol
from probes.policies.base import Reply, Request
from probes.policies.builtin import ExpertPolicy
from probes.records.outcome import Outcome, Status, Usage
from probes.records.trace import Trace
from probes.rollout.replica import PolicyError, Replica
from probes.rollout.worker import Worker

_MAX_ERROR_CHARACTERS = 2000
_USAGE: TypeAdapter[Usage] = TypeAdapter(Usage, config=ConfigDict(allow_inf_nan=False))


@dataclass
class Recording:
    """What is kept of an episode besides its outcome. A part that is None is not wanted.

    `turns` pairs each observation with the (steps, width) actions that were executed after it.
    `start` is always kept.
    """

    turns: list[tuple[Observation, npt.NDArray[np.float32]]] | None = None
    video: list[npt.NDArray[np.uint8]] | None = None
    trace: Trace | None = None
    start: Progress | None = None

    def add(self, seen: Observation | None, progress: Progress) -> None:
        self.start = self.start or progress
        if self.turns is not None and seen is not None:
            self.turns.append((seen, progress.actions))
        if self.video is not None:
            self.video += progress.video
        if self.trace is not None:
            self.trace.add(progress)


@dataclass
class _Tally:
    began: float = field(default_factory=time.monotonic)
    status: Status = "ok"
    error: str | None = None
    gave_up: bool = False
    calls: int = 0
    chunk: int = 0
    usage: list[Usage | None] = field(default_factory=list)


async def play(
    episode: Episode,
    protocol: Protocol,
    worker: Worker,
    replica: Replica,
    recording: Recording,
    alone: bool,
) -> Outcome:
    """Run an episode, unbatched if `alone`. After a `MachineryError` this try has no outcome."""
    policy, tally = replica.policy, _Tally()
    cameras = [c.name for c in protocol.cameras] if policy.cameras is None else list(policy.cameras)
    horizon = protocol.task(episode.task).horizon
    handle, seed, instruction = uuid.uuid4().hex, episode.derive_seed("policy"), None

    progress: Progress = await worker.call(
        "start",
        episode=episode,
        cameras=cameras,
        video=recording.video is not None,
        trace=recording.trace is not None,
    )
    recording.add(None, progress)
    try:
        await replica.begin(handle)
        while (observation := progress.observation) is not None:
            if observation.instruction != instruction:
                instruction = observation.instruction
                await replica.instruct(handle, instruction)
            tally.calls += 1
            if isinstance(policy, ExpertPolicy):
                progress = await worker.call("advance_expert", steps=policy.chunk)
            else:
                reply = await replica.act(Request(observation, handle, seed, progress.steps), alone)
                tally.usage.append(_checked_usage(reply))
                if reply.give_up:
                    tally.gave_up = True
                    break
                chunk = _checked_chunk(reply, protocol.action_space.width)
                progress = await worker.call("advance", chunk=chunk[:horizon])
            tally.chunk = max(tally.chunk, len(progress.actions))
            recording.add(observation, progress)
    except PolicyError as error:
        tally.status, tally.error = "policy_error", str(error)
    except TimeoutError:
        tally.status, tally.error = "timeout", "The policy did not answer in time."
    finally:
        replica.end(handle)
    if progress.sim_error is not None:
        tally.status, tally.error = "sim_error", progress.sim_error
    return _outcome(episode, progress, tally)


def total_usage(reports: list[Usage | None], calls: int) -> Usage | None:
    """Sum an episode's reports. A total with any unknown part is unknown."""
    known = [report for report in reports if report is not None]
    if not known or len(known) < calls:
        return None
    total: Usage = {}
    for model in dict.fromkeys(model for report in known for model in report):
        uses = [report[model] for report in known if model in report]
        total[model] = {}
        for counter in dict.fromkeys(counter for use in uses for counter in use):
            amounts = [amount for use in uses if (amount := use.get(counter)) is not None]
            total[model][counter] = sum(amounts) if len(amounts) == len(uses) else None
    return total


def _checked_usage(reply: Any) -> Usage | None:
    if not isinstance(reply, Reply):
        raise PolicyError(f"act() must give a Reply for each request, not {type(reply).__name__}.")
    try:
        return None if reply.usage is None else _USAGE.validate_python(reply.usage)
    except ValidationError as error:
        raise PolicyError("Usage must map each model to its counters' amounts.") from error


def _checked_chunk(reply: Reply, width: int) -> npt.NDArray[np.float32]:
    try:
        with np.errstate(over="ignore"):
            chunk = np.asarray(reply.actions).astype(np.float32, casting="same_kind")
    except Exception as error:  # Converting a foreign array runs the policy's own code.
        raise PolicyError(f"The actions are not an array of real numbers: {error}") from error
    if chunk.ndim != 2 or len(chunk) == 0 or chunk.shape[1] != width:
        raise PolicyError(f"The actions have shape {chunk.shape}, not (steps >= 1, {width}).")
    if not np.isfinite(chunk).all():
        raise PolicyError("The actions hold NaN or infinity.")
    return chunk


def _outcome(episode: Episode, progress: Progress, tally: _Tally) -> Outcome:
    return Outcome(
        task=episode.task,
        episode=episode.index,
        condition=episode.condition,
        score=progress.score,
        peak_score=progress.peak_score,
        status=tally.status,
        steps=progress.steps,
        policy_calls=tally.calls,
        start_hash=progress.start_hash,
        state_hash=progress.state_hash,
        chunk=tally.chunk,
        gave_up=tally.gave_up,
        usage=total_usage(tally.usage, tally.calls),
        error=tally.error and tally.error[:_MAX_ERROR_CHARACTERS].encode(errors="replace").decode(),
        seconds=round(time.monotonic() - tally.began, 3),
    )
