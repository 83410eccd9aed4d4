"""A replica runs one copy of a policy on its own thread, and batches the waiting requests."""

import asyncio
import logging
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from probes.policies.base import Policy, Reply, Request
from probes.policies.replies import PolicyError, checked_chunk
from probes.policies.users_code import users_traceback, with_place
from probes.system.errors import MachineryError, is_machine_fault, one_line

log = logging.getLogger(__name__)

# A call that has run for this many times the policy's timeout is assumed never to return.
_STUCK_AFTER_TIMEOUTS = 3
_CLOSE_SECONDS = 5


class NoAnswerError(MachineryError):
    """A replica lost its connection, or lacks memory or disk. Another replica may still answer."""


class BatchError(MachineryError):
    """The policy raised on a batch, so we cannot tell which episode caused it, or its state."""


@dataclass
class PolicyTime:
    """The seconds that an episode spent in the policy. A batch of n counts as 1/n of `batches`."""

    seconds: float = 0.0
    batches: float = 0.0


@dataclass(eq=False)
class _Call:
    """One call to the policy. `finished` resolves to the time at which it ended.

    Both times are taken off the event loop, so that a busy loop cannot cause a timeout.
    """

    work: Request | Callable[[], None]
    unbatched: bool = True
    started: float | None = None
    finished: Future[float] = field(default_factory=Future)
    batch: int = 1
    answer: Any = None
    error: Exception | None = None

    def succeed(self, answer: Any) -> None:
        if isinstance(answer, Future):
            answer.add_done_callback(self._collect)
        else:
            self.answer = _copied(answer)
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

    def __init__(self, policy: Policy, batches: bool = True) -> None:
        self.policy = policy
        self._batches = batches
        self._inbox: queue.SimpleQueue[_Call | None] = queue.SimpleQueue()
        self._busy_since: float | None = None
        # A daemon, so that a policy that never returns cannot keep the process alive.
        self._thread = threading.Thread(target=self._serve, name="policy", daemon=True)
        self._thread.start()

    async def begin(self, handle: str) -> None:
        await self._submit(_Call(partial(self.policy.begin, handle)))

    async def instruct(self, handle: str, instruction: str) -> None:
        await self._submit(_Call(partial(self.policy.instruct, handle, instruction)))

    async def act(
        self, request: Request, unbatched: bool = False, timing: PolicyTime | None = None
    ) -> Any:
        """The policy's reply, which has not been checked yet."""
        call = _Call(request, unbatched or not self._batches)
        try:
            return await self._submit(call)
        finally:
            if timing and call.started:
                ended = call.finished.result() if call.finished.done() else time.monotonic()
                timing.seconds += ended - call.started
                timing.batches += 1 / call.batch

    def end(self, handle: str) -> None:
        """The outcome is already decided, so this does not wait, and an error is only logged."""

        def end_episode() -> None:
            try:
                self.policy.end(handle)
            except Exception as error:
                log.warning("The policy's end() raised %s", one_line(error))

        self._inbox.put(_Call(end_episode))

    def close(self) -> None:
        self._inbox.put(None)
        self._thread.join(_CLOSE_SECONDS)

    async def _submit(self, call: _Call) -> Any:
        finished, timeout = asyncio.wrap_future(call.finished), self.policy.timeout
        self._inbox.put(call)
        try:
            if timeout is None:
                await finished
            else:
                await self._wait_in_time(call, finished, timeout)
        finally:
            call.finished.cancel()  # Takes the call off the queue, unless it has started.
            finished.cancel()
        if call.error is not None:
            raise call.error
        return call.answer

    async def _wait_in_time(
        self, call: _Call, finished: asyncio.Future[float], limit: float
    ) -> None:
        """The timeout runs from the start of the call. Time spent in the queue does not count."""
        while not call.finished.done():
            now, since = time.monotonic(), self._busy_since
            if call.started is None and since and now - since > _STUCK_AFTER_TIMEOUTS * limit:
                raise MachineryError("The policy is stuck in a call for another episode.")
            if (left := (call.started or now) + limit - now) < 0:
                raise TimeoutError
            await asyncio.wait([finished], timeout=left)
        if call.finished.result() - (call.started or 0) > limit:
            raise TimeoutError

    def _serve(self) -> None:
        backlog: list[_Call] = []
        while True:
            while not backlog or not self._inbox.empty():
                if (call := self._inbox.get()) is None:
                    return
                if isinstance(call.work, Request):
                    backlog.append(call)
                else:
                    self._run([call])
            batchable = [call for call in backlog if not call.unbatched][: self.policy.max_batch]
            batch = backlog[:1] if backlog[0].unbatched else batchable
            backlog = [call for call in backlog if call not in batch]
            self._run(batch)

    def _run(self, calls: list[_Call]) -> None:
        calls = [call for call in calls if call.finished.set_running_or_notify_cancel()]
        if not calls:
            return
        self._busy_since = time.monotonic()
        for call in calls:
            call.batch, call.started = len(calls), self._busy_since
        try:
            answers = self._invoke([call.work for call in calls])
        except BaseException as error:  # Even `sys.exit()` in a policy must not end this thread.
            message = f"The policy raised in a batch of {len(calls)}: {with_place(error)}"
            for call in calls:
                call.fail(_classify(error) if len(calls) == 1 else BatchError(message))
        else:
            for call, answer in zip(calls, answers, strict=True):
                call.succeed(answer)
        self._busy_since = None

    def _invoke(self, work: list[Any]) -> list[Any]:
        if not isinstance(work[0], Request):
            work[0]()
            return [None]
        replies = list(self.policy.act(work))
        if len(replies) != len(work):
            raise ValueError(f"act() gave {len(replies)} replies to {len(work)} requests")
        return replies


def _copied(answer: Any) -> Any:
    """A policy may fill the same array again in its next call, before this reply is read."""
    if isinstance(answer, Reply) and answer.actions is not None:
        with suppress(PolicyError):  # It is raised again when the actions are converted.
            return replace(answer, actions=checked_chunk(answer.actions, width=None))
    return answer


def _classify(error: BaseException) -> Exception:
    """Turn the policy's exception into a fault, a timeout or a policy error."""
    # Match by name, because HTTP and websocket clients define their own connection errors.
    kinds = {kind.__name__ for kind in type(error).__mro__}
    disconnected = kinds & {"ConnectionError", "ConnectionClosed", "NetworkError"}
    if isinstance(error, MachineryError) or disconnected or is_machine_fault(error):
        return NoAnswerError(f"The policy could not answer: {one_line(error)}")
    if isinstance(error, PolicyError):
        return error
    if isinstance(error, TimeoutError):
        return TimeoutError()
    return PolicyError(with_place(error), users_traceback(error))
