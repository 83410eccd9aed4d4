"""Making Ctrl-C and SIGTERM stop a command, whenever they arrive."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_RESEND_SECONDS = 0.05


@contextmanager
def interruptible() -> Iterator[None]:
    """SIGTERM raises KeyboardInterrupt, as Ctrl-C does.

    Python drops an exception that is raised in a finaliser, which is where a signal lands if it
    arrives during a garbage collection. We then send SIGTERM once the finaliser has returned.
    """
    on_unraisable, timers = sys.unraisablehook, []

    def resend(dropped: "sys.UnraisableHookArgs") -> None:
        if dropped.exc_type is KeyboardInterrupt:
            timers.append(threading.Timer(_RESEND_SECONDS, os.kill, [os.getpid(), signal.SIGTERM]))
            timers[-1].start()
        else:
            on_unraisable(dropped)

    on_terminate = signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.unraisablehook = resend
    try:
        yield
    finally:
        sys.unraisablehook = on_unraisable
        for timer in timers:
            timer.cancel()
            timer.join()  # One that has woken must not signal once our handler is gone.
        signal.signal(signal.SIGTERM, on_terminate)
