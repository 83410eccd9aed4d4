"""The flags of the commands that read results or scores."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from probes.records.values import MAX_TOP_SCORE
from probes.stats.selection import FOLDS
from probes.system.paths import expand_home

Number = TypeVar("Number", int, float)

COLUMN_ROLES = ("score", "episode", "task", "policy", "condition", "layout", "seed")

_SCORE = "in percent, or the mean where scores run above 1"


def _summary(command: ArgumentParser) -> None:
    command.add_argument("path", type=expand_home, metavar="PATH")
    _add_reading(command)


def _cutoff(command: ArgumentParser) -> None:
    command.add_argument("--baseline", metavar="X", help=_SCORE)
    command.add_argument(
        "--table", type=_file(".csv"), metavar="FILE", help="write every baseline's cutoffs"
    )
    command.add_argument(
        "--plot", type=FIGURE, metavar="FILE", help="draw every baseline's cutoffs"
    )
    _add_design(command)


def _claim(command: ArgumentParser) -> None:
    command.add_argument("--baseline", required=True, metavar="X", help=_SCORE)
    command.add_argument("--score", required=True, metavar="Y", help="the claimed score, likewise")
    _add_design(command)


def _leaderboard(command: ArgumentParser) -> None:
    command.add_argument("path", type=expand_home, metavar="FILE")
    command.add_argument("--score-column", required=True, metavar="C")
    command.add_argument("--baseline-column", metavar="B", help="by default, the best earlier row")
    command.add_argument(
        "--date-column", metavar="D", help="what is earlier; by default, row order"
    )
    _add_where(command, "--where", "the rows")
    command.add_argument("--sheet", metavar="NAME", help="of an xlsx file")
    _add_design(command)


def _compare(command: ArgumentParser) -> None:
    for side in ("baseline", "candidate"):
        command.add_argument(side, type=expand_home, metavar=side.upper())
        _add_where(command, f"--{side}-where", f"the {side}'s rows")
        command.add_argument(f"--{side}-score-column", metavar="C")
        command.add_argument(f"--{side}-sheet", metavar="NAME")
    _add_test(command)
    _add_reading(command)


def _rank(command: ArgumentParser) -> None:
    command.add_argument("paths", type=expand_home, nargs="+", metavar="PATH")
    _add_test(command)
    _add_reading(command)


def _power(command: ArgumentParser) -> None:
    command.add_argument("--baseline", required=True, metavar="X", help=_SCORE)
    target = command.add_mutually_exclusive_group(required=True)
    target.add_argument("--score", metavar="Y", help="the candidate's true score, likewise")
    target.add_argument("--gap", metavar="G", help="or its gain, in percentage points or score")
    command.add_argument("--power", type=between(0.5, 0.9999), default=0.8, help="by default 0.8")
    command.add_argument(
        "--disagreement", metavar="D", help="measured percentage of pairs with one success"
    )
    command.add_argument(
        "--sd", type=between(1e-6, 2.0 * MAX_TOP_SCORE), help="measured, of a pair's difference"
    )
    _add_shape(command)
    _add_alpha(command)


def _select(command: ArgumentParser) -> None:
    command.add_argument(
        "paths",
        type=expand_home,
        nargs="+",
        metavar="PATH",
        help="a training folder, or results in training order",
    )
    command.add_argument(
        "--folds", type=between(2, 1000), default=FOLDS, help=f"by default {FOLDS}"
    )
    command.add_argument("--plot", type=FIGURE, metavar="FILE", help="draw score against step")
    _add_reading(command)


def _overfit(command: ArgumentParser) -> None:
    command.add_argument(
        "overrides",
        nargs="+",
        metavar="PATH",
        help="results to analyse; or key=value to run them first",
    )
    command.add_argument(
        "--official", default="official", metavar="NAME", help="the condition to compare with"
    )
    command.add_argument(
        "--condition",
        action="append",
        default=[],
        metavar="NAME",
        help="of each file that names none, in order",
    )
    command.add_argument("--plot", type=FIGURE, metavar="FILE", help="draw the forest plot")
    _add_alpha(command)
    _add_reading(command)


def _diverge(command: ArgumentParser) -> None:
    command.add_argument(
        "runs", type=expand_home, nargs=2, metavar="RUN", help="from eval with traces=true"
    )


def _export(command: ArgumentParser) -> None:
    command.add_argument(
        "--output",
        type=_file(".csv", ".json"),
        required=True,
        metavar="FILE",
        help="CSV: a row for each episode. JSON: a run's outcomes and recorded interactions",
    )
    _summary(command)


def _report(command: ArgumentParser) -> None:
    command.add_argument(
        "paths",
        type=expand_home,
        nargs="+",
        metavar="PATH",
        help="audits, trainings, runs, labelled sets, a folder of those, or files of results",
    )
    command.add_argument("--output", type=_file(".html"), required=True, metavar="FILE")
    command.add_argument(
        "--paper", type=expand_home, metavar="DIR", help="also write tables and PDF figures"
    )
    command.add_argument("--wandb", metavar="PROJECT", help="also log it; or TEAM/PROJECT")
    command.add_argument("--benchmark", metavar="NAME", help="of the files that name none")
    command.add_argument(
        "--baseline", type=expand_home, metavar="PATH", help="results that the others should beat"
    )
    command.add_argument("--claim", nargs=2, metavar=("BASELINE", "SCORE"), help=_SCORE)
    command.add_argument("--reference", metavar="X", help="the score that probes are held to")
    command.add_argument("--pass-mark", type=between(0.01, 1.0), help="its share; by default 0.9")
    command.add_argument("--alpha", type=between(0.001, 0.25), metavar="A", help="by default 0.05")
    command.add_argument(
        "--verdicts",
        type=expand_home,
        action="append",
        default=[],
        metavar="FILE",
        help="of judges, from another tool",
    )
    _add_reading(command)


# Each command's code, its summary, and what adds its flags.
COMMANDS = {
    "reports:report": ("write one HTML page on an audit, or on any runs and results", _report),
    "episodes:summary": ("show the scores in a run, a training or a file of results", _summary),
    "scores:claim": ("say what two published scores prove", _claim),
    "scores:cutoff": ("find the gaps that can be, and must be, significant", _cutoff),
    "scores:leaderboard": ("judge every claim in a table of published scores", _leaderboard),
    "episodes:compare": ("test from their episodes whether one policy beats another", _compare),
    "episodes:rank": ("order many policies, and show which cannot be told apart", _rank),
    "scores:power": ("find how many episodes it takes to show a gain", _power),
    "episodes:select": ("show a training's final, best and cross-fitted scores", _select),
    "episodes:overfit": ("find what a policy loses under other test conditions", _overfit),
    "episodes:diverge": ("find the step at which two runs of the same episodes part", _diverge),
    "episodes:export": ("write the episodes as CSV or JSON, to publish with a paper", _export),
}


def _add_design(command: ArgumentParser) -> None:
    _add_shape(command)
    command.add_argument("--trials", type=between(1, 10**9), metavar="S", help="for each task")
    _add_test(command)


def _add_shape(command: ArgumentParser) -> None:
    command.add_argument(
        "--unit", choices=["percent", "fraction"], help="of success rates with no %% sign"
    )
    command.add_argument(
        "--benchmark", metavar="NAME", help="take its shape; see `manipaudit list`"
    )
    command.add_argument("--tasks", type=between(1, 10**9), metavar="T")
    _add_top_score(command)


def _add_test(command: ArgumentParser) -> None:
    command.add_argument(
        "--unpaired", action="store_true", help="the policies had different starts"
    )
    _add_alpha(command)


def _add_alpha(command: ArgumentParser) -> None:
    command.add_argument(
        "--alpha", type=between(1e-9, 0.25), default=0.05, metavar="A", help="by default 0.05"
    )


def _add_top_score(command: ArgumentParser) -> None:
    command.add_argument(
        "--max-score", type=between(1, MAX_TOP_SCORE), metavar="R", help="of one episode"
    )


def _add_reading(command: ArgumentParser) -> None:
    _add_where(command, "--where", "the rows")
    command.add_argument("--score-column", metavar="C", help="where it has no usual name")
    for role in COLUMN_ROLES[1:]:
        command.add_argument(f"--{role}-column", metavar="C", help="likewise, or `none`")
    command.add_argument("--sheet", metavar="NAME", help="of an xlsx file")
    _add_top_score(command)


def _add_where(command: ArgumentParser, flag: str, rows: str) -> None:
    command.add_argument(
        flag, action="append", default=[], metavar="COLUMN=VALUE", help=f"keep to {rows} that match"
    )


def between(least: Number, most: Number) -> Callable[[str], Number]:
    def number(text: str) -> Number:
        value = type(least)(text)
        if not least <= value <= most:
            raise ArgumentTypeError(f"{text} is not between {least:,} and {most:,}")
        return value

    return number


def _file(*suffixes: str) -> Callable[[str], Path]:
    def path(text: str) -> Path:
        if Path(text).suffix.lower() not in suffixes:
            raise ArgumentTypeError(f"give a name that ends in {' or '.join(suffixes)}")
        return expand_home(text)

    return path


FIGURE = _file(".png", ".pdf", ".svg")
