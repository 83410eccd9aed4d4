"""Calling one of our functions in a child process that cannot outlive this one.

multiprocessing would run the user's main script again in the child, or fork while threads run.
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
    """The function's return value is the exit status. Leaving the block kills the process."""
    command = [sys.executable, "-P", "-c", _BOOT]
    # The new session keeps Ctrl-C from the child. Its output goes to our standard error.
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=2, start_new_session=True)
    assert process.stdin is not None
    try:
        with suppress(BrokenPipeError):  # The child died early, which its exit status shows.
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
