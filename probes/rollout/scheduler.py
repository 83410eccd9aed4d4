"""Hands the episodes of one or more runs to workers, and decides what becomes of a fault."""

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
from probes.records.outcome import Fault, Outcome
from probes.rollout.play import Recording
from probes.rollout.pool import Host, Try
from probes.rollout.replica import BatchError, NoAnswerError
from probes.rollout.replica_assignment import Streak
from probes.rollout.waiting import EpisodeQueue, TaskAffinity
from probes.system.errors import MachineryError

log = logging.getLogger(__name__)

MAX_TRIES = 3
MAX_FAULTS_IN_A_ROW = 5


class Ledger(typing.Protocol):
    """Where results go: a run folder or a demo store. One thread does all the adding."""

    def recording_for(self, episode: Episode) -> Recording:
        """An empty recording with the parts that are wanted of this episode."""

    def add_outcome(self, outcome: Outcome, recording: Recording) -> None:
        """Store an outcome durably. Whatever this raises stops the run."""

    def add_fault(self, fault: Fault) -> None: ...


class Job:
    """One policy's episodes. Those that keep meeting faults are left without an outcome."""

    def __init__(self, host: Host, episodes: Sequence[Episode], ledger: Ledger) -> None:
        self.host = host
        self.waiting = EpisodeQueue(episodes)
        self.playing: set[asyncio.Task[None]] = set()
        self.over = asyncio.Event()
        self.error: BaseException | None = None
        self._ledger = ledger
        self._faults: Counter[Episode] = Counter()
        self._unbatched: set[Episode] = set()
        self._streak = Streak()
        # A disk or a video encoder would hold up every worker, if it ran on the event loop.
        self._writer = ThreadPoolExecutor(1, "ledger")

    def end(self, error: BaseException | None = None) -> None:
        self.error = self.error or error
        self.over.set()

    async def try_episode(self, slot: int, episode: Episode) -> None:
        wanted, began = self._ledger.recording_for(episode), time.monotonic()
        attempt = Try(episode, wanted, episode in self._unbatched, episode in self._faults)
        try:
            outcome, recording = await self.host.play(slot, attempt)
        except MachineryError as error:
            await self._note_fault(episode, error, began)
            if self._faults[episode] < MAX_TRIES:
                self.waiting.put(episode)
        else:
            self._streak.length = 0
            await self._write(self._ledger.add_outcome, outcome, recording)

    async def wind_up(self) -> None:
        """Nothing may write to the ledger after this, as its owner then lets go of the lock."""
        for task in self.playing:
            task.cancel()
        await asyncio.gather(*self.playing, return_exceptions=True)
        await self._write(lambda: None)
        self._writer.shutdown()

    async def _write(self, add: Callable[..., None], *row: Any) -> None:
        # An outcome is final, so not even the end of the run may withdraw it.
        await asyncio.shield(asyncio.wrap_future(self._writer.submit(add, *row)))

    async def _note_fault(self, episode: Episode, error: MachineryError, began: float) -> None:
        self._faults[episode] += 1
        lines = str(error).strip().splitlines()
        brief = lines[0] if len(lines) == 1 else f"{lines[0]} {lines[-1]}"
        log.warning("%s, try %d of %d: %s", episode, self._faults[episode], MAX_TRIES, brief)
        if isinstance(error, BatchError):
            # On its own, the episode that was to blame meets the error again, and no other pays.
            self._unbatched.add(episode)
        else:
            self._streak.extend(began if isinstance(error, NoAnswerError) else time.monotonic())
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
        await self._write(self._ledger.add_fault, fault)


class Scheduler:
    """Each worker goes at its own pace, and on to a later job while others finish the last."""

    def __init__(self) -> None:
        self._jobs: list[Job] = []
        self._busy: set[int] = set()
        self._habits = TaskAffinity()

    async def run(self, job: Job) -> None:
        self._jobs.append(job)
        try:
            self._dispatch()
            await job.over.wait()
        finally:
            self._jobs.remove(job)
            await job.wind_up()
        if job.error:
            raise job.error

    def _dispatch(self) -> None:
        live = {job: set(job.host.slots) for job in self._jobs if not job.over.is_set()}
        for slot in sorted(set().union(*live.values()) - self._busy):
            offers = {job.waiting: job for job in live if job.waiting and slot in live[job]}
            if offers:
                queue, episode = self._habits.choose(slot, list(offers))
                self._start(offers[queue], slot, episode)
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
