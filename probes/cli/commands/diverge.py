"""Find the step at which two runs of the same episodes first differ."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from probes.analysis.divergence import Divergence, find_divergence
from probes.cli.output import Output
from probes.report.document import Listing, Part, as_notes
from probes.system.paths import expand_home
from probes.system.text import counted


def add_flags(command: ArgumentParser) -> None:
    command.add_argument(
        "runs", type=expand_home, nargs=2, metavar="RUN", help="from eval with traces=true"
    )


def run(arguments: Namespace) -> Output:
    result = find_divergence(arguments.runs)
    return Output(result, list(_describe(result)))


def _describe(result: Divergence) -> Iterator[Part]:
    if result.identical:
        pixels = "pixels, " if result.frames else ""
        episodes = counted(result.compared, "episode")
        yield f"No difference in state, {pixels}actions or outcome in {episodes}."
    else:
        first = vars(result.first)
        rows = [
            (
                f"{row.task} {row.episode}",
                *(vars(row)[kind] for kind in first),
                " and ".join(map(str, row.scores)),
            )
            for row in result.episodes
        ]
        earliest = (f"{kind} at step {step}" for kind, step in first.items() if step is not None)
        caption = (
            f"{len(rows)} of {counted(result.compared, 'episode')} differed, "
            f"{result.score_changes} of them in "
            f"their score. Earliest: {', '.join(earliest)}."
        )
        headings = ["First step that differs", *map(str.capitalize, first), "Scores"]
        yield Listing("divergence", caption, headings, rows)
    if setups := [[f"{cell!s:.200}" for cell in vars(row).values()] for row in result.differences]:
        yield Listing("setups", "", ["Setting that differs", "First", "Second"], setups)
    else:
        yield "The recorded hardware, versions and settings are the same."
    yield from as_notes(result.notes)
