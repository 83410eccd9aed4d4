"""The `manipaudit` command: parse, run, and turn errors into one message and an exit status."""

import argparse
import contextlib
import json
import logging
import os
import signal
import sys
from collections.abc import Sequence
from importlib.metadata import version

from probes.cli import commands
from probes.envs import InputError
from probes.errors import MACHINE_ERRNOS, MachineryError

_GO_ON = "Finished work is kept: give the same command again to go on."

_SIMULATOR_KEYS = """\
  benchmark=NAME      see `manipaudit list`
  benchmark.protocol=NAME     see `manipaudit list BENCHMARK`
  condition=NAME      how starts are drawn: official or fresh
  tasks=[0,3]         by index or name; all by default
  workers=N           simulator processes; by default, what cores and memory allow
"""
_EVALUATION_KEYS = """\
  episodes=N          for each task
  split=NAME          test, validation or train
  exact=true          outcomes that do not depend on the workers
  videos=N            episodes to film
  device=NAME         auto, cpu or cuda:N
"""
_JOBS = {
    "train": (
        "collect demos, train the probe and evaluate its checkpoints",
        """\
  output=DIR          where to write; the same command goes on from what is there
  experiment=NAME     a recipe; see `manipaudit list`
  data.path=PATH      demos to read: a store, HDF5 files, a LeRobot folder or a hub name
  debug=quick         a toy-sized run
  seed=N              of the weights and the batches
  model.image=false, model.task_code=false    the two controls
"""
        + _SIMULATOR_KEYS
        + _EVALUATION_KEYS,
    ),
    "eval": (
        "evaluate a checkpoint, a training folder or a built-in policy",
        """\
  checkpoint=FILE, run=DIR or policy=NAME     what to evaluate; NAME is expert or random
  output=DIR          where to write; the same command goes on from what is there
  policy.chunk=N      actions executed for each observation
"""
        + _SIMULATOR_KEYS
        + _EVALUATION_KEYS,
    ),
    "collect": (
        "record a scripted expert's demos",
        """\
  output=DIR          where to write; by default, the cache that train reads
  data.demos=N        successful demos for each task
  data.stride=N       steps between two stored frames
"""
        + _SIMULATOR_KEYS,
    ),
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="manipaudit", description="What does a manipulation benchmark's score prove?"
    )
    parser.add_argument("--version", action="version", version=version("manipaudit"))
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(
        name: str, run: commands.Command, summary: str, epilog: str = ""
    ) -> argparse.ArgumentParser:
        command = subparsers.add_parser(
            name,
            help=summary,
            description=f"{summary.capitalize()}.",
            epilog=epilog,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        command.add_argument("--json", action="store_true", help="print the result as JSON")
        command.set_defaults(run=run)
        return command

    for name, (summary, keys) in _JOBS.items():
        job = add(
            name, commands.run_job, summary, f"common settings (docs/reference.md has all):\n{keys}"
        )
        job.add_argument("overrides", nargs="*", metavar="key=value")
    summary_command = add(
        "summary", commands.summary, "show the scores in a run or training folder"
    )
    summary_command.add_argument("path", metavar="PATH")
    listing = add(
        "list", commands.listing, "list the benchmarks and recipes, or a benchmark's tasks"
    )
    listing.add_argument("benchmark", nargs="?", metavar="BENCHMARK")
    doctor = add("doctor", commands.doctor, "check which devices, renderers and simulators work")
    doctor.add_argument("--benchmark", metavar="NAME", help="check this benchmark alone")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Exit with 0 when done, 1 when work is left, 2 on bad input and 130 when interrupted."""
    arguments = _parse(argv)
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


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = build_parser()
    arguments, rest = parser.parse_known_args(argv)
    takes_overrides = arguments.command in _JOBS
    if rest and (not takes_overrides or any(word.startswith("-") for word in rest)):
        hint = ". Write settings as key=value" if takes_overrides else ""
        parser.error(f"unrecognized arguments: {' '.join(rest)}{hint}")
    if takes_overrides:
        arguments.overrides += rest  # Those that follow a flag.
    return arguments


def _run(arguments: argparse.Namespace) -> int:
    # Standard output holds the result alone, whatever a library prints.
    with contextlib.redirect_stdout(sys.stderr):
        result: commands.Result = arguments.run(arguments)
    if arguments.json:
        print(json.dumps(result.data, indent=2), flush=True)
    else:
        result.show(result.data)
    if result.error:
        raise result.error
    return 0 if result.succeeded else 1


def _log_to_standard_error() -> None:
    logger = logging.getLogger("probes")
    logger.handlers = [logging.StreamHandler(sys.stderr)]
    logger.setLevel(logging.INFO)
    logger.propagate = False


def _fail(status: int, message: str) -> int:
    print(f"manipaudit: {message}", file=sys.stderr)
    return status
