"""Calling a user's own policy outside an episode, so that whatever it does ends in one message."""

import logging
import signal
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from probes.envs import InputError
from probes.policies.base import Policy
from probes.system.errors import MachineryError, is_machine_fault, one_line

log = logging.getLogger(__name__)

_OUR_FOLDER = Path(__file__).parent.parent
_MOST_FRAMES = 20


class _Overdue(BaseException):
    """Not an `Exception`, which a policy's own retry loop would catch."""


def is_users(policy: Policy) -> bool:
    """Whether it is a subclass of `Policy` from outside this package."""
    return not type(policy).__module__.startswith("probes.")


@contextmanager
def calling(policy: Policy, method: str) -> Iterator[None]:
    """Turns an exception of a user's policy, or its `sys.exit`, into an `InputError`."""
    try:
        yield
    except (Exception, SystemExit) as error:
        if isinstance(error, InputError | MachineryError) or not is_users(policy):
            raise
        if is_machine_fault(error):
            raise MachineryError(f"The policy's {method}() failed: {one_line(error)}") from error
        raise InputError(f"The policy's {method}() failed: {with_place(error)}") from error


def with_place(error: BaseException) -> str:
    """The error in one line, with the file and the line that raised it."""
    return one_line(error) + "".join(
        f" ({Path(frame.filename).name}, line {frame.lineno})"
        for frame in traceback.extract_tb(error.__traceback__)[-1:]
    )


def users_traceback(error: BaseException) -> str:
    """The traceback without our own frames."""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not Path(frame.filename).is_relative_to(_OUR_FOLDER)]
    lines = [
        *traceback.format_list(theirs[-_MOST_FRAMES:]),
        *traceback.format_exception_only(error),
    ]
    return "Traceback (most recent call last):\n" + "".join(lines).rstrip()


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raises `TimeoutError`. The code stays on its thread, so only the main thread is limited."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def interrupt(*_: object) -> None:
        raise _Overdue

    handler = signal.signal(signal.SIGALRM, interrupt)
    timer = signal.setitimer(signal.ITIMER_REAL, seconds, 1)
    try:
        yield
    except _Overdue:
        raise TimeoutError(f"it took over policy.timeout, {seconds:g} s") from None
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, handler)


@contextmanager
def opened(policy: Policy) -> Iterator[None]:
    """A failure to close is only logged, as the outcomes are already stored by then."""
    with calling(policy, "open"):
        policy.open()
    try:
        yield
    finally:
        try:
            with calling(policy, "close"):
                policy.close()
        except (InputError, MachineryError) as error:
            log.warning("%s", error)
