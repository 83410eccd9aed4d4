"""The `manipaudit` command: parse, run, and turn errors into one message and an exit status."""

import argparse
import contextlib
import errno
import json
import logging
import os
import sys
from collections.abc import Sequence
from dataclasses import asdict

from probes.cli.arguments import parse_arguments
from probes.cli.interrupts import interruptible
from probes.cli.output import Output
from probes.envs import InputError
from probes.report.terminal import printable, show
from probes.system.errors import MACHINE_ERRNOS, MachineryError

_RESUME = "Finished work is kept: run the same command again to resume."


def main(argv: Sequence[str] | None = None) -> int:
    """Exit with 0 when done, 1 when work is left, 2 on bad input and 130 when interrupted."""
    arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
    _log_to_standard_error()
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        with interruptible():
            return _run(arguments)
    except InputError as error:
        return _fail(2, str(error))
    except MachineryError as error:
        return _fail(1, f"{error}\n{_RESUME}")
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        if error.errno in MACHINE_ERRNOS:
            return _fail(1, f"{error}. Free some space.\n{_RESUME}")
        if error.errno == errno.EMFILE:
            return _fail(2, f"{error}.")
        return _fail(2, f"{error}. Check the path and its permissions.")
    except KeyboardInterrupt:
        return _fail(130, f"Interrupted. {_RESUME}")


def _run(arguments: argparse.Namespace) -> int:
    # Standard output holds the result alone, whatever a library prints.
    with contextlib.redirect_stdout(sys.stderr):
        output: Output = arguments.run(arguments)
    if arguments.json:
        print(json.dumps(output.result, indent=2, allow_nan=False, default=asdict), flush=True)
    else:
        show(output.parts)
    if output.error:
        raise output.error
    return 0 if output.succeeded else 1


class _Printable(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def _log_to_standard_error() -> None:
    logger = logging.getLogger("probes")
    logger.handlers = [logging.StreamHandler(sys.stderr)]
    logger.handlers[0].setFormatter(_Printable())
    logger.setLevel(logging.INFO)
    logger.propagate = False


def _fail(status: int, message: str) -> int:
    if os.strerror(errno.EMFILE) in message:  # It may come from a worker, or from any library.
        message += " Raise the limit, as with `ulimit -n 4096`, or give fewer workers."
    print(f"manipaudit: {printable(message)}", file=sys.stderr)
    return status
