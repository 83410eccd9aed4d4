"""Show the scores in a run, a training or a file of results."""

from argparse import ArgumentParser, Namespace

from probes.cli import flags
from probes.cli.output import Output
from probes.records.sweep_summary import summarize
from probes.report.scores import summary_parts
from probes.system.paths import expand_home


def add_flags(command: ArgumentParser) -> None:
    command.add_argument("path", type=expand_home, metavar="PATH")
    flags.add_reading(command)


def run(arguments: Namespace) -> Output:
    summary = summarize(arguments.path, flags.read_options(arguments))
    return Output(summary, summary_parts(summary))
