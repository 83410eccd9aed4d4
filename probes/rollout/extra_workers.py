"""More workers than cores, for a policy that is slow to answer and takes larger batches for free.

A worker that waits for the policy leaves its core idle, as it does with a large model on a GPU.
"""

import math
import time
from collections.abc import Callable

from probes.policies.base import Policy
from probes.records.outcome import Outcome

MOST_WORKERS = 16  # With a GPU, each also takes some of its memory.

_MOST_PER_CORE = 4
_BUSY = 0.92  # Above this share of busy cores, another worker would gain little.
_SHORTEST_SECONDS = 2.0  # Of a measurement. A new worker takes about as long to start.
_TIMEOUT_MARGIN = 8  # An answer may take this many times longer once there are more requests.


class ExtraWorkers:
    """Raises `count` while the cores are idle. `room` says how many more the memory allows."""

    def __init__(self, count: int, cores: int, policy: Policy, room: Callable[[], int]) -> None:
        self.count = count
        self._cores = cores
        self._timeout = policy.timeout or math.inf
        self._most = min(MOST_WORKERS, _MOST_PER_CORE * cores, policy.max_batch)
        if str(getattr(policy, "device", None)) == "cpu":  # Its larger batches are not free.
            self._most = count
        self._room = room
        self._start_measuring()

    def add(self, outcome: Outcome) -> None:
        if self.count >= self._most:
            return
        self._outcomes.append(outcome)
        elapsed = time.monotonic() - self._began
        if len(self._outcomes) < self.count or elapsed < _SHORTEST_SECONDS:
            return
        spent = [outcome.spent for outcome in self._outcomes if outcome.spent]
        simulating = sum(each.reset + each.physics + each.rendering for each in spent)
        share = simulating / sum(outcome.seconds for outcome in self._outcomes)
        # A policy that computes on the CPU takes cores too.
        load = self._busy_cores(share) + (time.process_time() - self._own_time) / elapsed
        calls = sum(outcome.policy_calls for outcome in self._outcomes)
        is_quick = _TIMEOUT_MARGIN * sum(each.policy for each in spent) < self._timeout * calls
        if load < _BUSY * self._cores and is_quick:
            wanted = math.ceil(self.count * self._cores / max(load, self._cores / _MOST_PER_CORE))
            self.count = min(self._most, wanted, self.count + max(0, self._room()))
        self._start_measuring()

    def _busy_cores(self, share: float) -> float:
        """The mean, if each worker wants a core for `share` of the time, whatever the others do.

        That time includes waiting for a core, so `count * share` would overstate it.
        """
        chances = (
            math.comb(self.count, wanting) * share**wanting * (1 - share) ** (self.count - wanting)
            for wanting in range(self.count + 1)
        )
        return sum(min(wanting, self._cores) * chance for wanting, chance in enumerate(chances))

    def _start_measuring(self) -> None:
        self._outcomes: list[Outcome] = []
        self._began, self._own_time = time.monotonic(), time.process_time()
