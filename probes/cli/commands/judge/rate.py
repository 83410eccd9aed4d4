"""Estimate a policy's success rate from verdicts and a few true labels."""

from argparse import ArgumentParser, Namespace

from probes.cli.flags import between
from probes.cli.output import Output
from probes.judges.overrides import read_overrides
from probes.judges.rates import correct_rates
from probes.judges.verdicts import read_panel
from probes.report.judges import rate_parts
from probes.system.paths import expand_home


def add_flags(command: ArgumentParser) -> None:
    add = command.add_argument
    add("path", type=expand_home, metavar="PATH", help="a set built with --all, or a file")
    add_truth = command.add_mutually_exclusive_group().add_argument
    add_truth("--labels", type=expand_home, metavar="FILE", help="true labels of a random sample")
    add_truth("--sample", type=between(2, 10**6), metavar="N", help="use only N of the labels")
    add("--seed", type=between(0, 2**32), default=0, metavar="N", help="the seed of --sample")


def run(arguments: Namespace) -> Output:
    panel = read_panel(arguments.path, read_overrides(arguments.labels))
    result = correct_rates(panel, arguments.sample, arguments.seed)
    return Output(result, list(rate_parts(result)))
