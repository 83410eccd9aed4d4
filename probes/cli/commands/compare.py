"""Test from their episodes whether one policy beats another."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from probes.analysis.comparison import Comparison, compare
from probes.cli import flags
from probes.cli.output import Output
from probes.records.readers.seeds import read_side
from probes.records.table import Table
from probes.report.comparisons import comparison_table, describe_differences, describe_gain
from probes.report.document import Listing, Part, as_gap, as_notes, as_score
from probes.system.paths import expand_home
from probes.system.text import counted


def add_flags(command: ArgumentParser) -> None:
    for side in ("baseline", "candidate"):
        command.add_argument(side, type=expand_home, metavar=side.upper())
        flags.add_where(command, f"--{side}-where", f"the {side}'s rows")
        command.add_argument(f"--{side}-score-column", metavar="C")
        command.add_argument(f"--{side}-sheet", metavar="NAME")
    flags.add_test(command)
    flags.add_reading(command)


def run(arguments: Namespace) -> Output:
    baseline, candidate = _read(arguments, "baseline"), _read(arguments, "candidate")
    result = compare(baseline, candidate, not arguments.unpaired, arguments.alpha)
    return Output(result, list(_describe(result)))


def _read(arguments: Namespace, side: str) -> Table:
    """A side's own flags replace the shared ones, except that its --where adds to theirs."""
    shared = vars(arguments)
    changes = {key: shared[f"{side}_{key}"] or shared[key] for key in ("score_column", "sheet")}
    changes["where"] = [*shared["where"], *shared[f"{side}_where"]]
    options = flags.read_options(Namespace(**shared | changes))
    return read_side(shared[side], options, f"--{side}-where")


def _describe(result: Comparison) -> Iterator[Part]:
    top = result.top_score
    rows = [
        (t.task, as_score(t.baseline, top), as_score(t.candidate, top), as_gap(t.difference, top))
        for t in result.tasks
    ]
    yield Listing("tasks", "", ["Task", "Baseline", "Candidate", "Gain"], rows)
    yield comparison_table(result, "All tasks")
    for name, side in (("Baseline", result.baseline), ("Candidate", result.candidate)):
        counts = (
            f"{counted(side.episodes, 'episode')} ({side.errors} errored, {side.missing} missing)"
        )
        yield f"{name}: {counts}, from {side.source}"
    yield describe_gain(result, "The candidate", "the baseline")
    if result.wins is not None:
        wins, losses = counted(result.wins, "win"), counted(result.losses or 0, "loss", "losses")
        yield f"Among the pairs, the candidate has {wins} and {losses}."
    if result.z is not None:
        yield f"The Wald statistic is z = {result.z:.2f}."
    if result.draws:
        yield f"The exact test's p-value is estimated from {result.draws:,} draws."
    yield from describe_differences(result)
    yield from as_notes(result.notes)
