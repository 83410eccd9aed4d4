"""Show a training's final, best and cross-fitted scores."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from probes.analysis.formatting import format_scored
from probes.analysis.selection import ScoredCheckpoint, Selection, read_checkpoints, select
from probes.cli import flags
from probes.cli.output import Output
from probes.report.document import Listing, Part, as_notes
from probes.report.scores import (
    SCORE_HEADINGS,
    describe_cross_fitted,
    describe_optimism,
    score_cells,
)
from probes.report.selection import plot_selection
from probes.stats.selection import FOLDS
from probes.system.paths import expand_home


def add_flags(command: ArgumentParser) -> None:
    command.add_argument(
        "paths",
        type=expand_home,
        nargs="+",
        metavar="PATH",
        help="a training folder, or results in training order",
    )
    command.add_argument(
        "--folds", type=flags.between(2, 1000), default=FOLDS, help=f"by default {FOLDS}"
    )
    command.add_argument(
        "--plot", type=flags.FIGURE, metavar="FILE", help="draw score against step"
    )
    flags.add_reading(command)


def run(arguments: Namespace) -> Output:
    checkpoints = read_checkpoints(arguments.paths, flags.read_options(arguments))
    result = select(checkpoints, arguments.folds)
    if arguments.plot:
        plot_selection(result, arguments.plot)
    return Output(result, list(_describe(result)))


def _describe(result: Selection) -> Iterator[Part]:
    def label(run: ScoredCheckpoint) -> str:
        return run.source if run.step is None else f"step {run.step}"

    top = result.top_score
    rows = [(label(r), r.episodes, r.errors, *score_cells(r, top)) for r in result.checkpoints]
    yield Listing("checkpoints", "", ["Checkpoint", "Episodes", "Errors", *SCORE_HEADINGS], rows)
    for name, run in (("Final", result.final), ("Best", result.best)):
        yield f"{name} ({label(run)}): {format_scored(run.score, run.interval, top)}"
    yield describe_optimism("episodes")
    yield describe_cross_fitted(result.cross_fitted.score, result.cross_fitted.interval, top)
    yield from as_notes(result.notes)
