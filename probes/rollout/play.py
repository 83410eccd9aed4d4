"""One try at one episode, from its start to its outcome."""

import asyncio
import time
import uuid
from dataclasses import dataclass, field, replace

import numpy as np
import numpy.typing as npt

from probes.envs import Episode, Observation, Progress, Protocol
from probes.policies.base import Request
from probes.policies.builtin import ExpertPolicy
from probes.policies.replies import PolicyError, Report, checked_chunk, checked_report
from probes.records.effort import MAX_COUNTERS, total, total_usage
from probes.records.interaction import Interaction
from probes.records.outcome import Outcome, Spent, Status
from probes.records.trace import Trace
from probes.rollout.replica import Meter, Replica
from probes.rollout.worker import Worker
from probes.system.errors import MachineryError

_MAX_ERROR_CHARACTERS = 2000


@dataclass
class Recording:
    """What is kept of an episode besides its outcome. A part that is None is not wanted.

    `turns` pairs each observation with the (steps, width) actions that were executed after it.
    `start` is always kept, but its observation only with `first_sight`.
    """

    turns: list[tuple[Observation, npt.NDArray[np.float32]]] | None = None
    video: list[npt.NDArray[np.uint8]] | None = None
    trace: Trace | None = None
    interaction: Interaction | None = None
    first_sight: bool = False
    start: Progress | None = None

    def add(self, seen: Observation | None, progress: Progress) -> None:
        if self.start is None:
            self.start = progress if self.first_sight else replace(progress, observation=None)
        if self.turns is not None and seen is not None:
            self.turns.append((seen, progress.actions))
        if self.video is not None:
            self.video += progress.video
        if self.trace is not None:
            self.trace.add(progress)
        if self.interaction is not None and seen is not None:
            self.interaction.turns[-1].actions = progress.actions.tolist()


@dataclass
class _Tally:
    began: float = field(default_factory=time.monotonic)
    status: Status = "ok"
    error: str | None = None
    gave_up: bool = False
    instruction: str | None = None
    calls: int = 0
    chunk: int = 0
    meter: Meter = field(default_factory=Meter)
    reports: list[Report] = field(default_factory=list)
    counters: set[tuple[str, str]] = field(default_factory=set)

    def add(self, report: Report) -> None:
        for model, use in (report.usage or {}).items():
            self.counters.update((model, counter) for counter in list(use) or [""])
        if len(self.counters) > MAX_COUNTERS:  # The outcome would outgrow a journal's line.
            raise PolicyError(f"An episode may report at most {MAX_COUNTERS} counters of usage.")
        self.reports.append(report)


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
                tally.instruction = tally.instruction or instruction
                await replica.instruct(handle, instruction)
            if recording.interaction is not None:  # Before the policy can write into the frames.
                await asyncio.to_thread(recording.interaction.see, observation, progress.steps)
            tally.calls += 1
            if isinstance(policy, ExpertPolicy):
                progress = await worker.call("advance_expert", steps=policy.chunk)
                tally.add(Report(decisions=len(progress.actions)))
            else:
                request = Request(observation, handle, seed, progress.steps)
                reply = await replica.act(request, alone, tally.meter)
                tally.add(report := checked_report(reply))
                if recording.interaction is not None:
                    recording.interaction.hear(report.model_dump())
                if reply.give_up:
                    tally.gave_up = True
                    break
                chunk = checked_chunk(reply.actions, protocol.action_space.width)
                try:
                    progress = await worker.call("advance", chunk=chunk[:horizon])
                except MachineryError as error:
                    if not policy.one_try:
                        raise
                    progress = replace(progress, sim_error=str(error).strip().splitlines()[-1])
                    break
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


def _outcome(episode: Episode, progress: Progress, tally: _Tally) -> Outcome:
    reports = tally.reports + [Report()] * (tally.calls - len(tally.reports))  # A call that failed.
    usage = [report.usage for report in reports if report.usage is not None]
    parts = {**progress.seconds, "policy": tally.meter.seconds, "batches": tally.meter.batches}
    return Outcome(
        task=episode.task,
        episode=episode.index,
        condition=episode.condition,
        instruction=tally.instruction,
        score=progress.score,
        peak_score=progress.peak_score,
        status=tally.status,
        steps=progress.steps,
        policy_calls=tally.calls,
        decisions=total(report.decisions for report in reports),
        start_hash=progress.start_hash,
        state_hash=progress.state_hash,
        chunk=tally.chunk,
        gave_up=tally.gave_up,
        usage=total_usage(usage) if reports and len(usage) == len(reports) else None,
        error=tally.error and tally.error[:_MAX_ERROR_CHARACTERS].encode(errors="replace").decode(),
        seconds=round(time.monotonic() - tally.began, 5),
        spent=Spent(**{part: round(amount, 5) for part, amount in parts.items()}),
    )
