"""Find the gaps that can be, and must be, significant."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from probes.analysis.claims import BaselineCutoffs, cutoff
from probes.analysis.cutoffs import Design, all_cutoffs
from probes.analysis.formatting import format_gap, format_score
from probes.cli import flags
from probes.cli.output import Output
from probes.envs import InputError
from probes.report.document import Listing, Part, as_written


def add_flags(command: ArgumentParser) -> None:
    command.add_argument("--baseline", metavar="X", help=flags.SCORE_HELP)
    command.add_argument(
        "--table",
        type=flags.file_ending(".csv"),
        metavar="FILE",
        help="write every baseline's cutoffs",
    )
    command.add_argument(
        "--plot", type=flags.FIGURE, metavar="FILE", help="draw every baseline's cutoffs"
    )
    flags.add_design(command)


def run(arguments: Namespace) -> Output:
    design = result = flags.design_from(arguments)
    written = [str(path) for path in (arguments.table, arguments.plot) if path]
    if arguments.baseline is None and not written:
        raise InputError("Give --baseline X, or --table FILE or --plot FILE for all baselines.")
    parts: list[Part] = [f"Assuming {design.assumed}; one-sided, alpha = {design.alpha:g}."]
    if arguments.baseline is not None:
        baseline = flags.score_from(arguments, "baseline", design.top_score, design.shape.episodes)
        result = cutoff(design, baseline)
        parts += _describe(result)
    if written:
        _write(design, arguments.table, arguments.plot)
    return Output({**vars(result), "written": written}, [*parts, *as_written(written)])


def _describe(result: BaselineCutoffs) -> Iterator[Part]:
    top = result.top_score
    yield f"Baseline: {format_score(result.baseline, top)}, a total of {result.baseline_count}"
    counts = {
        "Necessary under the paper's Wald test": result.necessary_count,
        "Sufficient under the paper's Wald test": result.sufficient_count,
    }
    if top == 1 and result.paired:
        counts["Sufficient under the exact sign test"] = result.exact_sufficient_count
    rows = [
        (name, count or "none", format_gap(count / result.shape.episodes, top) if count else "none")
        for name, count in counts.items()
    ]
    caption = (
        "A gain below the necessary gap is never significant. One at or above the sufficient gap "
        "always is."
    )
    yield Listing("cutoffs", caption, ["Gap", "In total", "In score"], rows)
    yield from (f"Warning: {text}" for text in result.warnings)


def _write(design: Design, table: Path | None, plot: Path | None) -> None:
    from probes.records.export import write_csv  # These imports take longer than one cutoff.
    from probes.report.cutoffs import plot_cutoffs

    rows = all_cutoffs(design)
    if table:
        write_csv(table, list(vars(rows[0])), (vars(row).values() for row in rows))
    if plot:
        plot_cutoffs(design, rows, None, plot)
