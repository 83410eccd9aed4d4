"""Estimate a policy's success rate from verdicts and a few true labels."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any

from probes.analysis.printed import format_score, format_scored
from probes.cli import flags
from probes.cli.output import Output
from probes.judges.overrides import read_overrides
from probes.judges.rates import correct_rates
from probes.judges.verdicts import read_panel
from probes.report.document import as_notes
from probes.system.paths import expand_home


def add_flags(command: ArgumentParser) -> None:
    add = command.add_argument
    add("path", type=expand_home, metavar="PATH", help="a set built with --all, or a file")
    truth = command.add_mutually_exclusive_group()
    truth.add_argument("--labels", type=expand_home, metavar="FILE", help="of a random few items")
    truth.add_argument(
        "--sample", type=flags.between(2, 10**6), metavar="N", help="use only N of the known labels"
    )
    add("--seed", type=flags.between(0, 2**32), default=0, metavar="N", help="of that sample")


def run(arguments: Namespace) -> Output:
    panel = read_panel(arguments.path, read_overrides(arguments.labels))
    result = correct_rates(panel, arguments.sample, arguments.seed)
    return Output(result, list(_describe(result)))


def _describe(found: dict[str, Any]) -> Iterator[str]:
    def rate(scored: dict[str, Any]) -> str:
        return format_scored(scored["score"], scored["interval"], 1)

    for row in found["rates"]:
        yield (
            f"{row['dataset']}, by {row['model']} ({row['approach']}) on {row['items']} episodes, "
            f"{row['labelled']} of them labelled"
        )
        yield f"  Corrected success rate: {rate(row['corrected'])}"
        if row["skipped"]:
            low, high = (format_score(bound, 1) for bound in row["bounds"])
            yield f"  With the {row['skipped']} episodes that were skipped: {low} to {high}"
        yield f"  From the labels alone: {rate(row['labels_alone'])}"
        yield f"  The judge's own rate, which is biased: {rate(row['raw'])}"
    yield from as_notes(found["notes"])
