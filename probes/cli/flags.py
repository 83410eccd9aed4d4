"""Flags that several commands share, and the objects that are made from them."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from probes.analysis.cutoffs import Design, make_design
from probes.analysis.printed import Printed, Unit, read_printed
from probes.analysis.seed_claims import ClaimedSeeds
from probes.analysis.shapes import find_shape
from probes.envs import InputError
from probes.records.values import MAX_TOP_SCORE
from probes.system.paths import expand_home

if TYPE_CHECKING:
    from probes.records.readers.columns import ReadOptions

Number = TypeVar("Number", int, float)

COLUMN_ROLES = ("score", "episode", "task", "policy", "condition", "layout", "seed")
SCORE_HELP = "in percent, or the mean where scores run above 1"


def add_design(command: ArgumentParser) -> None:
    add_shape(command)
    command.add_argument("--trials", type=between(1, 10**9), metavar="S", help="for each task")
    add_test(command)


def add_shape(command: ArgumentParser) -> None:
    command.add_argument(
        "--unit", choices=["percent", "fraction"], help="of success rates with no %% sign"
    )
    command.add_argument(
        "--benchmark", metavar="NAME", help="use its tasks and trials; see `manipaudit list`"
    )
    command.add_argument("--tasks", type=between(1, 10**9), metavar="T")
    add_top_score(command)


def add_test(command: ArgumentParser) -> None:
    command.add_argument(
        "--unpaired", action="store_true", help="the policies had different starts"
    )
    add_alpha(command)


def add_alpha(command: ArgumentParser) -> None:
    command.add_argument(
        "--alpha", type=between(1e-9, 0.25), default=0.05, metavar="A", help="by default 0.05"
    )


def add_tolerance(command: ArgumentParser, default: float | None) -> None:
    command.add_argument(
        "--tolerance",
        type=between(0.01, 100.0),
        default=default,
        metavar="POINTS",
        help="a drop or a gain that is shown to be smaller is cleared; by default 5",
    )


def add_seeds(command: ArgumentParser) -> None:
    command.add_argument(
        "--seeds",
        type=between(2, 10**6),
        metavar="N",
        help="the training seeds behind each MEAN±SD, for the test over seeds",
    )
    command.add_argument(
        "--standard-error", action="store_true", help="each ± is a standard error, not an sd"
    )


def add_top_score(command: ArgumentParser) -> None:
    command.add_argument(
        "--max-score", type=between(1, MAX_TOP_SCORE), metavar="R", help="of one episode"
    )


def add_reading(command: ArgumentParser) -> None:
    add_where(command, "--where", "the rows")
    command.add_argument("--score-column", metavar="C", help="if it does not have a usual name")
    for role in COLUMN_ROLES[1:]:
        command.add_argument(f"--{role}-column", metavar="C", help="likewise, or `none`")
    command.add_argument("--sheet", metavar="NAME", help="of an xlsx file")
    add_top_score(command)


def add_where(command: ArgumentParser, flag: str, rows: str) -> None:
    command.add_argument(
        flag,
        action="append",
        default=[],
        metavar="COLUMN=VALUE",
        help=f"read only {rows} that match",
    )


def between(least: Number, most: Number) -> Callable[[str], Number]:
    def number(text: str) -> Number:
        value = type(least)(text)
        if not least <= value <= most:
            raise ArgumentTypeError(f"{text} is not between {least:,} and {most:,}")
        return value

    return number


def file_ending(*suffixes: str) -> Callable[[str], Path]:
    def path(text: str) -> Path:
        if Path(text).suffix.lower() not in suffixes:
            raise ArgumentTypeError(f"give a name that ends in {' or '.join(suffixes)}")
        return expand_home(text)

    return path


FIGURE = file_ending(".png", ".pdf", ".svg")


def design_from(arguments: Namespace) -> Design:
    """From the flags of `add_design`."""
    shape = find_shape(arguments.benchmark, arguments.tasks, arguments.trials, arguments.max_score)
    return make_design(arguments.benchmark, shape, arguments.alpha, not arguments.unpaired)


def seeds_from(arguments: Namespace) -> ClaimedSeeds | None:
    """From the flags of `add_seeds`."""
    if arguments.standard_error and not arguments.seeds:
        raise InputError("--standard-error goes with --seeds N. Give that too, or leave it out.")
    return ClaimedSeeds(arguments.seeds, arguments.standard_error) if arguments.seeds else None


def score_from(
    arguments: Namespace, flag: str, top_score: int, episodes: int | None = None
) -> Printed:
    """The score that was typed after `--flag`. Gaps are often small, so 0.5 is taken as points."""
    unit: Unit | None = arguments.unit or ("percent" if flag == "gap" else None)
    try:
        return read_printed(vars(arguments)[flag], top_score, unit, episodes)
    except ValueError as error:
        raise InputError(f"--{flag} {error}") from error


def read_options(arguments: Namespace) -> "ReadOptions":
    """From the flags of `add_reading`."""
    from probes.records.readers.columns import ReadOptions  # `claim` does not wait for pyarrow.

    names = {role: vars(arguments)[f"{role}_column"] for role in COLUMN_ROLES}
    columns = {role: name for role, name in names.items() if name is not None}
    return ReadOptions(columns, arguments.where, arguments.max_score, arguments.sheet)
