"""Calling a function of ours in a process of its own, which cannot outlive this one.

multiprocessing would run the user's main script again in the child, or else fork our threads.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

_BOOT = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
    "from probes.system.children import _run; _run()"
)


@contextmanager
def child(
    function: Callable[..., int | None], *arguments: Any
) -> Iterator[subprocess.Popen[bytes]]:
    """What the function returns is the exit status. Leaving the block kills it."""
    command = [sys.executable, "-P", "-c", _BOOT]
    # In a session of its own, Ctrl-C comes to us alone. It prints to standard error.
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=2, start_new_session=True)
    assert process.stdin is not None
    try:
        with suppress(BrokenPipeError):  # Its status tells of that.
            pickle.dump(sys.path, process.stdin)
            pickle.dump((function, arguments), process.stdin)
            process.stdin.flush()
        yield process
    finally:
        process.kill()
        process.wait()
        with suppress(BrokenPipeError):
            process.stdin.close()


def _run() -> None:
    function, arguments = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    sys.exit(function(*arguments))


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # Nothing more is sent, so this returns once the parent is gone.
    os._exit(1)
