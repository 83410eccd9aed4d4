"""Which replica of a policy plays an episode."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from probes.rollout.replica import NoAnswerError, Replica


class FaultStreak:
    """Counts faults in a row. A server or a GPU that fails many episodes at once counts once."""

    def __init__(self) -> None:
        self.length = 0
        self._last = -math.inf

    def extend(self, began: float) -> None:
        """Count a fault, unless its attempt `began` before the previous fault."""
        if began >= self._last:
            self.length += 1
            self._last = time.monotonic()


class ReplicaAssigner:
    """Gives each episode the least busy replica, which it keeps, as a stateful policy needs.

    A replica with one more fault in a row than the best gets new episodes, as it may have
    recovered, but no retries. With two more, it gets nothing.
    """

    def __init__(self, replicas: Sequence[Replica]) -> None:
        self._faults = {replica: FaultStreak() for replica in replicas}
        self._busy: Counter[Replica] = Counter()
        self._freed = asyncio.Event()

    def usable_workers(self, workers: int) -> int:
        """How many of `workers` the replicas can keep busy."""
        return min(workers, sum(replica.policy.capacity or workers for replica in self._faults))

    @asynccontextmanager
    async def assign(self, is_retry: bool) -> AsyncIterator[Replica]:
        while (replica := self._find(is_retry)) is None:
            self._freed.clear()
            await self._freed.wait()
        self._busy[replica] += 1
        began = time.monotonic()
        try:
            yield replica
        except NoAnswerError:
            self._faults[replica].extend(began)
            raise
        else:
            self._faults[replica].length = 0
        finally:
            self._busy[replica] -= 1
            self._freed.set()

    def _find(self, is_retry: bool) -> Replica | None:
        allowed = min(faults.length for faults in self._faults.values()) + (not is_retry)
        free = [
            replica
            for replica, faults in self._faults.items()
            if faults.length <= allowed
            and self._busy[replica] < (replica.policy.capacity or math.inf)
        ]
        return min(free, key=self._busy.__getitem__, default=None)
