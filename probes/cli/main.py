"""The `manipaudit` command: parse, run, and turn errors into one message and an exit status."""

import argparse
import contextlib
import json
import logging
import os
import pkgutil
import signal
import sys
from collections.abc import Sequence
from dataclasses import asdict

from probes.cli.arguments import parse_arguments
from probes.cli.console import printable
from probes.cli.result import Result
from probes.envs import InputError
from probes.system.errors import MACHINE_ERRNOS, MachineryError

_GO_ON = "Finished work is kept: give the same command again to go on."


def main(argv: Sequence[str] | None = None) -> int:
    """Exit with 0 when done, 1 when work is left, 2 on bad input and 130 when interrupted."""
    arguments = parse_arguments(argv)
    _log_to_standard_error()
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    on_terminate = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return _run(arguments)
    except InputError as error:
        return _fail(2, str(error))
    except MachineryError as error:
        return _fail(1, f"{error}\n{_GO_ON}")
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        if error.errno in MACHINE_ERRNOS:
            return _fail(1, f"{error}. Free some space.\n{_GO_ON}")
        return _fail(2, f"{error}. Check the path and its permissions.")
    except KeyboardInterrupt:
        return _fail(130, f"Interrupted. {_GO_ON}")
    finally:
        signal.signal(signal.SIGTERM, on_terminate)


def _run(arguments: argparse.Namespace) -> int:
    # Standard output holds the result alone, whatever a library prints.
    with contextlib.redirect_stdout(sys.stderr):
        result: Result = pkgutil.resolve_name(f"probes.cli.{arguments.run}")(arguments)
    text = json.dumps(result.data, indent=2, allow_nan=False, default=asdict)
    if arguments.json:
        print(text, flush=True)
    else:
        result.show(json.loads(text))
    if result.error:
        raise result.error
    return 0 if result.succeeded else 1


def _log_to_standard_error() -> None:
    logger = logging.getLogger("probes")
    logger.handlers = [logging.StreamHandler(sys.stderr)]
    logger.setLevel(logging.INFO)
    logger.propagate = False


def _fail(status: int, message: str) -> int:
    print(f"manipaudit: {printable(message)}", file=sys.stderr)
    return status
