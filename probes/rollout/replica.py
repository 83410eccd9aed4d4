"""A policy on a thread of its own, fed with whichever requests are ready."""

import asyncio
import logging
import queue
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from probes.policies.base import Policy, Request
from probes.policies.replies import PolicyError
from probes.system.errors import MachineryError, is_out_of_memory, one_line

log = logging.getLogger(__name__)

# A call that has run for this many timeouts is taken never to return.
_STUCK_AFTER_TIMEOUTS = 3
_CLOSE_SECONDS = 5


class NoAnswerError(MachineryError):
    """A replica could not answer, through no fault of the policy's. Another one may."""


class BatchError(MachineryError):
    """A call for several episodes raised. Nobody knows which is to blame, or what state is left."""


@dataclass
class Meter:
    """An episode's seconds within the policy, and its share of the batches that it was in."""

    seconds: float = 0.0
    batches: float = 0.0


@dataclass(eq=False)
class _Job:
    """Both times are read where they happen: a busy event loop must not count against a policy."""

    work: Request | Callable[[], None]
    alone: bool = True
    started: float | None = None
    finished: Future[float] = field(default_factory=Future)
    batch: int = 1
    answer: Any = None
    error: Exception | None = None

    def succeed(self, answer: Any) -> None:
        if isinstance(answer, Future):
            answer.add_done_callback(self._collect)
        else:
            self.answer = answer
            self.finished.set_result(time.monotonic())

    def fail(self, error: Exception) -> None:
        self.error = error
        self.finished.set_result(time.monotonic())

    def _collect(self, future: Future[Any]) -> None:
        try:
            answer = future.result()
        except BaseException as error:
            self.fail(_classify(error))
        else:
            self.succeed(answer)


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
        await self._ask(_Job(partial(self.policy.begin, handle)))

    async def instruct(self, handle: str, instruction: str) -> None:
        await self._ask(_Job(partial(self.policy.instruct, handle, instruction)))

    async def act(self, request: Request, alone: bool = False, meter: Meter | None = None) -> Any:
        """With `alone`, the request shares its call with no other."""
        job = _Job(request, alone)
        try:
            return await self._ask(job)
        finally:
            if meter and job.started:
                ended = job.finished.result() if job.finished.done() else time.monotonic()
                meter.seconds += ended - job.started
                meter.batches += 1 / job.batch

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

    async def _ask(self, job: _Job) -> Any:
        finished, timeout = asyncio.wrap_future(job.finished), self.policy.timeout
        self._inbox.put(job)
        try:
            if timeout is None:
                await finished
            else:
                await self._wait_in_time(job, finished, timeout)
        finally:
            job.finished.cancel()  # Withdraws the job, unless it has started.
            finished.cancel()
        if job.error is not None:
            raise job.error
        return job.answer

    async def _wait_in_time(self, job: _Job, finished: asyncio.Future[float], limit: float) -> None:
        """The clock starts only at its turn: time spent behind other episodes is not this one's."""
        while not job.finished.done():
            now, since = time.monotonic(), self._busy_since
            if job.started is None and since and now - since > _STUCK_AFTER_TIMEOUTS * limit:
                raise MachineryError("The policy is stuck in a call for another episode.")
            if (left := (job.started or now) + limit - now) < 0:
                raise TimeoutError
            await asyncio.wait([finished], timeout=left)
        if job.finished.result() - (job.started or 0) > limit:
            raise TimeoutError

    def _serve(self) -> None:
        backlog: list[_Job] = []
        while True:
            while not backlog or not self._inbox.empty():
                if (job := self._inbox.get()) is None:
                    return
                if isinstance(job.work, Request):
                    backlog.append(job)
                else:
                    self._run([job])
            sociable = [job for job in backlog if not job.alone][: self.policy.max_batch]
            batch = backlog[:1] if backlog[0].alone else sociable
            backlog = [job for job in backlog if job not in batch]
            self._run(batch)

    def _run(self, jobs: list[_Job]) -> None:
        jobs = [job for job in jobs if job.finished.set_running_or_notify_cancel()]
        if not jobs:
            return
        self._busy_since = time.monotonic()
        for job in jobs:
            job.batch, job.started = len(jobs), self._busy_since
        try:
            answers = self._call([job.work for job in jobs])
        except BaseException as error:  # Even `sys.exit()` in a policy must not end this thread.
            shared = f"The policy raised in a batch of {len(jobs)}: {_describe(error)}"
            for job in jobs:
                job.fail(_classify(error) if len(jobs) == 1 else BatchError(shared))
        else:
            for job, answer in zip(jobs, answers, strict=True):
                job.succeed(answer)
        self._busy_since = None

    def _call(self, work: list[Any]) -> list[Any]:
        if not isinstance(work[0], Request):
            work[0]()
            return [None]
        replies = list(self.policy.act(work))
        if len(replies) != len(work):
            raise ValueError(f"act() gave {len(replies)} replies to {len(work)} requests")
        return replies


def _classify(error: BaseException) -> Exception:
    # By name, as HTTP and websocket clients have errors of their own that are not the built-in.
    kinds = {kind.__name__ for kind in type(error).__mro__}
    disconnected = kinds & {"ConnectionError", "ConnectionClosed", "NetworkError"}
    if isinstance(error, MachineryError) or disconnected or is_out_of_memory(error):
        return NoAnswerError(f"The policy could not answer: {one_line(error)}")
    if isinstance(error, PolicyError):
        return error
    return TimeoutError() if isinstance(error, TimeoutError) else PolicyError(_describe(error))


def _describe(error: BaseException) -> str:
    return one_line(error) + "".join(
        f" ({frame.filename.rpartition('/')[2]}, line {frame.lineno})"
        for frame in traceback.extract_tb(error.__traceback__)[-1:]
    )
