"""Judge every claim in a table of published scores."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from probes.analysis.formatting import format_p
from probes.analysis.leaderboard import JudgedRow, Leaderboard, leaderboard
from probes.cli import flags
from probes.cli.output import Output
from probes.report.document import Listing, Part, as_score
from probes.system.paths import expand_home
from probes.system.text import counted


def add_flags(command: ArgumentParser) -> None:
    command.add_argument("path", type=expand_home, metavar="FILE")
    command.add_argument("--score-column", required=True, metavar="C")
    command.add_argument("--baseline-column", metavar="B", help="by default, the best earlier row")
    command.add_argument(
        "--date-column", metavar="D", help="orders the rows; by default, as they stand"
    )
    flags.add_where(command, "--where", "the rows")
    command.add_argument("--sheet", metavar="NAME", help="of an xlsx file")
    flags.add_design(command)
    flags.add_seeds(command)


def run(arguments: Namespace) -> Output:
    columns = (arguments.score_column, arguments.baseline_column, arguments.date_column)
    design = flags.design_from(arguments)
    result = leaderboard(
        arguments.path,
        design,
        *columns,
        arguments.unit,
        arguments.sheet,
        arguments.where,
        flags.seeds_from(arguments),
    )
    return Output(result, list(_describe(result)))


def _label(row: JudgedRow) -> str:
    words = str(row.verdict).replace("_", " ")
    if row.p_seeds is not None:
        words += f" over seeds ({format_p(row.p_seeds)})"
    marks = " *" * (not row.can_arise) + " †" * bool(row.warnings)
    return words + ", with its ± untested" * row.untested_spread + marks


def _describe(result: Leaderboard) -> Iterator[Part]:
    rows = [
        (
            f"{row.row} {row.name or ''}",
            as_score(row.baseline, result.top_score),
            as_score(row.score, result.top_score),
            _label(row),
        )
        for row in result.rows
        if row.verdict
    ]
    yield Listing("leaderboard", "", ["Row", "Baseline", "Score", "Verdict"], rows)
    level = f"one-sided, alpha = {result.alpha:g}"
    tests = "the paper's Wald test"
    if any(row.p_seeds is not None for row in result.rows):
        tests = f"Welch's test over seeds, or else {tests}"
    yield f"Assuming {result.assumed}, under {tests} ({level}):"
    for verdict, count in result.counts.items():
        yield f"  {verdict.replace('_', ' ')}: {count}"
    yield f"  missing a score or a baseline: {result.missing}"
    if result.untested_spreads:
        yield (
            f"The ± is untested in {result.untested_spreads} of these claims, so their verdicts "
            "are not certain. --seeds N tests those that have a ± on both sides."
        )
    if result.cannot_arise:
        yield f"* {counted(result.cannot_arise, 'score')} cannot arise from that many trials."
    if doubted := sum(bool(row.warnings) for row in result.rows):
        yield (
            f"† {counted(doubted, 'verdict is', 'verdicts are')} not certain: the rounding of the "
            "scores or the exact test could change that. `manipaudit claim` says which."
        )
