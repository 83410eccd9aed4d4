"""Hands the episodes of one or more runs to workers, and retries them after a fault."""

import asyncio
import logging
import time
import typing
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from typing import Any

from probes.envs import Episode
from probes.policies.ablation import Ablation
from probes.policies.conversion import Conversion
from probes.records.outcome import Fault, Outcome
from probes.rollout.episode_queue import EpisodeQueue, TaskAffinity
from probes.rollout.play import Attempt, Recording
from probes.rollout.pool import OpenPolicy
from probes.rollout.replica import BatchError
from probes.rollout.replica_assignment import FaultStreak
from probes.system.errors import MachineryError

log = logging.getLogger(__name__)

MAX_TRIES = 3
MAX_FAULTS_IN_A_ROW = 5


class ResultWriter(typing.Protocol):
    """Where results go: a run folder or a demo store. Only one thread adds to it."""

    def recording_for(self, episode: Episode) -> Recording:
        """An empty recording, with the parts that should be kept of this episode."""

    def add_outcome(self, outcome: Outcome, recording: Recording) -> None:
        """Store an outcome durably. Whatever this raises stops the run."""

    def add_fault(self, fault: Fault) -> None: ...


class Job:
    """One policy's episodes. An episode that meets `MAX_TRIES` faults is left pending."""

    def __init__(
        self,
        policy: OpenPolicy,
        episodes: Sequence[Episode],
        writer: ResultWriter,
        conversion: Conversion | None = None,
        ablation: Ablation | None = None,
    ) -> None:
        self.policy = policy
        self._conversion = conversion
        self._ablation = ablation
        self.waiting = EpisodeQueue(episodes)
        self.playing: set[asyncio.Task[None]] = set()
        self.ended = asyncio.Event()
        self.error: BaseException | None = None
        self._writer = writer
        self._faults: Counter[Episode] = Counter()
        self._unbatched: set[Episode] = set()
        self._streak = FaultStreak()
        # On the event loop, a slow disk or a video encoder would stall every worker.
        self._writing_thread = ThreadPoolExecutor(1, "writer")

    def end(self, error: BaseException | None = None) -> None:
        self.error = self.error or error
        self.ended.set()

    async def try_episode(self, slot: int, episode: Episode) -> None:
        recording, began = self._writer.recording_for(episode), time.monotonic()
        unbatched, is_retry = episode in self._unbatched, episode in self._faults
        attempt = Attempt(episode, recording, unbatched, is_retry, self._conversion, self._ablation)
        try:
            outcome, recording = await self.policy.play(slot, attempt)
        except MachineryError as error:
            await self._note_fault(episode, error, began)
            if self._faults[episode] < MAX_TRIES:
                self.waiting.put(episode)
        else:
            self._streak.length = 0
            await self._write(self._writer.add_outcome, outcome, recording)

    async def shut_down(self) -> None:
        """Cancel the episodes and finish all writes, so that the caller can unlock the folder."""
        for task in self.playing:
            task.cancel()
        await asyncio.gather(*self.playing, return_exceptions=True)
        await self._write(lambda: None)
        self._writing_thread.shutdown()

    async def _write(self, add: Callable[..., None], *row: Any) -> None:
        # Shielded, so that an outcome is stored even if the run is being cancelled.
        written = asyncio.wrap_future(self._writing_thread.submit(add, *row))
        written.add_done_callback(self._end_if_failed)  # Its episode may have stopped waiting.
        await asyncio.shield(written)

    def _end_if_failed(self, written: asyncio.Future[None]) -> None:
        if not written.cancelled() and (error := written.exception()):
            self.end(error)

    async def _note_fault(self, episode: Episode, error: MachineryError, began: float) -> None:
        self._faults[episode] += 1
        lines = str(error).strip().splitlines()
        brief = lines[0] if len(lines) == 1 else f"{lines[0]} {lines[-1]}"
        log.warning("%s, try %d of %d: %s", episode, self._faults[episode], MAX_TRIES, brief)
        if isinstance(error, BatchError):
            # Unbatched, only the episode that caused the error will meet it again.
            self._unbatched.add(episode)
        else:
            self._streak.extend(began)
        if self._streak.length >= MAX_FAULTS_IN_A_ROW:
            self.end(
                MachineryError(f"Stopped after {MAX_FAULTS_IN_A_ROW} faults in a row. {brief}")
            )
        fault = Fault(
            task=episode.task,
            episode=episode.index,
            condition=episode.condition,
            time=datetime.now(UTC).isoformat(timespec="seconds"),
            message=str(error)[-10_000:],
        )
        await self._write(self._writer.add_fault, fault)


class Scheduler:
    """Workers never wait for each other: an idle one starts on the next job's episodes."""

    def __init__(self) -> None:
        self._jobs: list[Job] = []
        self._busy: set[int] = set()
        self._affinity = TaskAffinity()

    async def run(self, job: Job) -> None:
        self._jobs.append(job)
        try:
            self._dispatch()
            await job.ended.wait()
        finally:
            self._jobs.remove(job)
            await job.shut_down()
        if job.error:
            raise job.error

    def _dispatch(self) -> None:
        live = {job: set(job.policy.slots) for job in self._jobs if not job.ended.is_set()}
        for slot in sorted(set().union(*live.values()) - self._busy):
            jobs_by_queue = {job.waiting: job for job in live if job.waiting and slot in live[job]}
            if jobs_by_queue:
                queue, episode = self._affinity.choose(slot, list(jobs_by_queue))
                self._start(jobs_by_queue[queue], slot, episode)
        for job, slots in live.items():
            if not job.playing and not job.waiting:
                job.end()
            elif not job.playing and not slots:
                job.end(MachineryError("Every node of the cluster has been lost."))

    def _start(self, job: Job, slot: int, episode: Episode) -> None:
        task = asyncio.create_task(job.try_episode(slot, episode))
        self._busy.add(slot)
        job.playing.add(task)
        task.add_done_callback(partial(self._finish, job, slot))

    def _finish(self, job: Job, slot: int, task: asyncio.Task[None]) -> None:
        self._busy.remove(slot)
        job.playing.remove(task)
        if not task.cancelled() and (error := task.exception()):
            job.end(error)
        self._dispatch()
