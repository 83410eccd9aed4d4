"""A policy on a thread of its own, fed with whichever requests are ready."""

import asyncio
import logging
import queue
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from probes.errors import MachineryError, one_line
from probes.policies.base import Policy, Request

log = logging.getLogger(__name__)

# A call that has run for this many timeouts is taken never to return.
_STUCK_AFTER_TIMEOUTS = 3
_CLOSE_SECONDS = 5


class PolicyError(Exception):
    """The policy raised, or its reply cannot be executed."""


@dataclass
class _Job:
    work: Request | Callable[[], None]
    started: Future[None] = field(default_factory=Future)
    answer: Future[Any] = field(default_factory=Future)


class Replica:
    """Its coroutines raise `PolicyError`, `TimeoutError` or `MachineryError`, and nothing else."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self._inbox: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._busy_since: float | None = None
        # A daemon, so that a policy that never returns cannot keep the process alive.
        self._thread = threading.Thread(target=self._serve, name="policy", daemon=True)
        self._thread.start()

    async def begin(self, handle: str) -> None:
        await self._ask(partial(self.policy.begin, handle))

    async def instruct(self, handle: str, instruction: str) -> None:
        await self._ask(partial(self.policy.instruct, handle, instruction))

    async def act(self, request: Request) -> Any:
        return await self._ask(request)

    def end(self, handle: str) -> None:
        """The outcome is settled, so nobody waits for this, and its failure changes nothing."""

        def tell() -> None:
            try:
                self.policy.end(handle)
            except Exception as error:
                log.warning("The policy's end() raised %s", one_line(error))

        self._inbox.put(_Job(tell))

    def close(self) -> None:
        self._inbox.put(None)
        self._thread.join(_CLOSE_SECONDS)

    async def _ask(self, work: Request | Callable[[], None]) -> Any:
        job = _Job(work)
        self._inbox.put(job)
        await self._wait_for_turn(job)
        # The clock starts only now: time spent behind other episodes is not this one's.
        async with asyncio.timeout(self.policy.timeout):
            answer = await asyncio.wrap_future(job.answer)
            if isinstance(answer, Future):
                await _settled(answer)
                answer = _outcome_of(answer)
        return answer

    async def _wait_for_turn(self, job: _Job) -> None:
        timeout = self.policy.timeout
        started = asyncio.wrap_future(job.started)
        try:
            while not (await asyncio.wait([started], timeout=timeout))[0]:
                since = self._busy_since
                if timeout and since and time.monotonic() - since > _STUCK_AFTER_TIMEOUTS * timeout:
                    raise MachineryError("The policy is stuck in a call for another episode.")
        finally:
            job.started.cancel()  # Withdraws the job, unless it has started.

    def _serve(self) -> None:
        backlog: deque[_Job] = deque()
        while True:
            while not backlog or not self._inbox.empty():
                if (job := self._inbox.get()) is None:
                    return
                if isinstance(job.work, Request):
                    backlog.append(job)
                else:
                    self._run([job])
            size = min(len(backlog), self.policy.max_batch)
            self._run([backlog.popleft() for _ in range(size)])

    def _run(self, jobs: list[_Job]) -> None:
        jobs = [job for job in jobs if job.started.set_running_or_notify_cancel()]
        for job in jobs:
            job.answer.set_running_or_notify_cancel()
            job.started.set_result(None)
        if jobs:
            self._busy_since = time.monotonic()
            self._answer(jobs)
            self._busy_since = None

    def _answer(self, jobs: list[_Job]) -> None:
        try:
            answers = self._call([job.work for job in jobs])
        except BaseException as error:  # Even `sys.exit()` in a policy must not end this thread.
            if len(jobs) == 1:
                jobs[0].answer.set_exception(_classify(error))
            else:  # One episode may be to blame, and the others must not pay for it.
                for job in jobs:
                    self._answer([job])
        else:
            for job, answer in zip(jobs, answers, strict=True):
                job.answer.set_result(answer)

    def _call(self, work: list[Any]) -> list[Any]:
        if not isinstance(work[0], Request):
            work[0]()
            return [None]
        replies = list(self.policy.act(work))
        if len(replies) != len(work):
            raise ValueError(f"act() gave {len(replies)} replies to {len(work)} requests")
        return replies


def _settled(future: Future[Any]) -> asyncio.Future[None]:
    """Done when `future` is, whatever its result: a policy's errors must pass `_classify` first."""
    done: Future[None] = Future()
    done.set_running_or_notify_cancel()
    future.add_done_callback(lambda _: done.set_result(None))
    return asyncio.wrap_future(done)


def _outcome_of(future: Future[Any]) -> Any:
    try:
        return future.result()
    except BaseException as error:
        raise _classify(error) from error


def _classify(error: BaseException) -> Exception:
    if isinstance(error, MachineryError | MemoryError | ConnectionError):
        return MachineryError(f"The policy could not answer: {one_line(error)}")
    if isinstance(error, TimeoutError):
        return TimeoutError()
    place = "".join(
        f" ({frame.filename.rpartition('/')[2]}, line {frame.lineno})"
        for frame in traceback.extract_tb(error.__traceback__)[-1:]
    )
    return PolicyError(one_line(error) + place)
