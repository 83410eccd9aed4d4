"""`manipaudit` as a process, whose output and exit a policy's code cannot take over."""

import gc
import multiprocessing
import os
import sys
import threading
from collections.abc import Sequence
from typing import NoReturn

from probes.cli.arguments import complete_line
from probes.cli.main import main
from probes.system.forks import withheld_from_forks

_EXIT_SECONDS = 5


def launch(argv: Sequence[str] | None = None) -> NoReturn:
    """Native libraries write to descriptor 1 directly, so that now leads to standard error."""
    if "_ARGCOMPLETE" in os.environ:
        complete_line(os.environ["COMP_LINE"])
    # torch's threads would spin while they wait, which stalls them all once one loses its core.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    encoding, errors = sys.stdout.encoding, sys.stdout.errors
    sys.stdout = result = os.fdopen(os.dup(1), "w", encoding=encoding, errors=errors)
    os.dup2(2, 1)
    with result, withheld_from_forks(result.fileno()):
        try:
            status = main(argv)
        finally:
            sys.stdout = sys.stderr
    deadline = threading.Timer(_EXIT_SECONDS, _exit_now, [status])
    deadline.daemon = True
    deadline.start()
    gc.freeze()  # Or the exit spends seconds in looking for cycles among the imported modules.
    sys.exit(status)


def _exit_now(status: int) -> None:
    """Python would wait for ever for a thread or a process that a policy has left running."""
    for process in multiprocessing.active_children():
        process.kill()
    os._exit(status)
