"""Order many policies, and show which cannot be told apart."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace

from probes.analysis.ranking import rank
from probes.cli import flags
from probes.cli.output import Output
from probes.records.readers import read_policies
from probes.report.document import Listing
from probes.report.scores import SCORE_HEADINGS, score_cells
from probes.system.paths import expand_home
from probes.system.text import counted


def add_flags(command: ArgumentParser) -> None:
    command.add_argument("paths", type=expand_home, nargs="+", metavar="PATH")
    command.add_argument("--wide", action="store_true", help="each policy has a column of scores")
    flags.add_test(command)
    flags.add_reading(command)


def run(arguments: Namespace) -> Output:
    options = replace(flags.read_options(arguments), wide=arguments.wide)
    tables = read_policies(arguments.paths, options)
    result = rank(tables, not arguments.unpaired, arguments.alpha)
    places = {policy.name: place for place, policy in enumerate(result.policies, 1)}
    rows = [
        (
            f"{places[policy.name]}. {policy.name}",
            policy.episodes,
            policy.errors,
            *score_cells(policy, result.top_score),
            ", ".join(map(str, sorted(places[name] for name in policy.not_told_from))) or "-",
        )
        for policy in result.policies
    ]
    headings = ["Policy", "Episodes", "Errors", *SCORE_HEADINGS, "Cannot be told from"]
    caption = (
        f"{sum(pair.significant for pair in result.pairs)} of "
        f"{counted(len(result.pairs), 'pair')} differed, by "
        f"two-sided exact {'paired' if result.paired else 'unpaired'} tests with Holm's correction "
        f"at alpha = {result.alpha:g}."
    )
    return Output(result, [Listing("ranking", caption, headings, rows, result.notes)])
