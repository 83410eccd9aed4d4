"""Hands episodes to workers and policy replicas, and decides what becomes of a fault."""

import asyncio
import logging
import time
import typing
from collections import Counter, deque
from collections.abc import Sequence
from datetime import UTC, datetime

from probes.envs import Episode, Protocol
from probes.errors import MachineryError
from probes.records.outcome import Fault, Outcome
from probes.rollout.play import Recording, play
from probes.rollout.pool import LocalPool
from probes.rollout.replica import BatchError, NoAnswerError, Replica
from probes.rollout.seats import Seats, Streak

log = logging.getLogger(__name__)

MAX_TRIES = 3
MAX_FAULTS_IN_A_ROW = 5


class Ledger(typing.Protocol):
    """Where results go: a run folder or a demo store."""

    def recording_for(self, episode: Episode) -> Recording:
        """An empty recording with the parts that are wanted of this episode."""

    def add_outcome(self, outcome: Outcome, recording: Recording) -> None:
        """Store an outcome durably. Whatever this raises stops the run."""

    def add_fault(self, fault: Fault) -> None: ...


class EpisodeQueue:
    """The episodes still to run. A worker keeps to one task, whose scene it has built."""

    def __init__(self, episodes: Sequence[Episode]) -> None:
        self._by_task: dict[str, deque[Episode]] = {}
        self._task_of_slot: dict[int, str] = {}
        for episode in episodes:
            self.put(episode)

    def __bool__(self) -> bool:
        return bool(self._by_task)

    def put(self, episode: Episode) -> None:
        self._by_task.setdefault(episode.task, deque()).append(episode)

    def take(self, slot: int) -> Episode:
        if self._task_of_slot.get(slot) not in self._by_task:
            crowd = Counter(self._task_of_slot.values())
            self._task_of_slot[slot] = min(self._by_task, key=crowd.__getitem__)
        task = self._task_of_slot[slot]
        episode = self._by_task[task].popleft()
        if not self._by_task[task]:
            del self._by_task[task]
        return episode


class Scheduler:
    """Each worker runs its episodes at its own pace. Nothing moves in lockstep."""

    def __init__(
        self, protocol: Protocol, pool: LocalPool, replicas: Sequence[Replica], ledger: Ledger
    ) -> None:
        self._protocol = protocol
        self._pool = pool
        self._ledger = ledger
        self._tries: Counter[Episode] = Counter()
        self._unbatched: set[Episode] = set()
        self._faults = Streak()
        self._seats = Seats(replicas)

    async def run(self, episodes: Sequence[Episode]) -> None:
        """Try every episode. Those that keep meeting faults are left without an outcome."""
        await self._pool.describe()
        waiting = EpisodeQueue(episodes)
        try:
            async with asyncio.TaskGroup() as group:
                for slot in range(self._seats.at_most(self._pool.size)):
                    group.create_task(self._drive(slot, waiting))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _drive(self, slot: int, waiting: EpisodeQueue) -> None:
        while waiting:
            episode = waiting.take(slot)
            recording = self._ledger.recording_for(episode)
            self._tries[episode] += 1
            began = time.monotonic()
            try:
                worker = await self._pool.worker(slot)
                alone = episode in self._unbatched
                async with self._seats.taken(is_retry=self._tries[episode] > 1) as replica:
                    outcome = await play(episode, self._protocol, worker, replica, recording, alone)
            except MachineryError as error:
                self._note_fault(episode, error, began)
                if self._tries[episode] < MAX_TRIES:
                    waiting.put(episode)
            else:
                self._faults.length = 0
                self._ledger.add_outcome(outcome, recording)

    def _note_fault(self, episode: Episode, error: MachineryError, began: float) -> None:
        lines = str(error).strip().splitlines()
        brief = lines[0] if len(lines) == 1 else f"{lines[0]} {lines[-1]}"
        log.warning("%s, try %d of %d: %s", episode, self._tries[episode], MAX_TRIES, brief)
        fault = Fault(
            task=episode.task,
            episode=episode.index,
            condition=episode.condition,
            time=datetime.now(UTC).isoformat(timespec="seconds"),
            message=str(error)[-10_000:],
        )
        self._ledger.add_fault(fault)
        if isinstance(error, BatchError):
            # On its own, the episode that was to blame meets the error again, and no other pays.
            self._unbatched.add(episode)
            return
        self._faults.extend(began if isinstance(error, NoAnswerError) else time.monotonic())
        if self._faults.length >= MAX_FAULTS_IN_A_ROW:
            raise MachineryError(f"Stopped after {MAX_FAULTS_IN_A_ROW} faults in a row. {brief}")
