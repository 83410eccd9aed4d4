"""Find the faults in a benchmark's own starts, with no policy."""

from argparse import ArgumentParser, Namespace

from probes.cli import jobs
from probes.cli.output import Output
from probes.report.conclusions import CONCLUSIONS
from probes.report.document import as_written
from probes.report.integrity import describe_integrity, describe_score, integrity_table
from probes.workflows.config import InspectConfig
from probes.workflows.inspect import inspect

EPILOG = f"""\
{jobs.COMMON_KEYS}\
  output=DIR          where to write the findings and a contact sheet of the starts
  run=DIR             a run or a training, to compare its score on faulty and on sound starts
  episodes=N          starts of each task; all by default
{jobs.SIMULATOR_KEYS}"""


def add_flags(command: ArgumentParser) -> None:
    jobs.add_settings(command)


def run(arguments: Namespace) -> Output:
    return jobs.run_job(InspectConfig, arguments, _inspect)


def _inspect(config: InspectConfig) -> Output:
    result = inspect(config)
    finding = f"{CONCLUSIONS[result.conclusion]}: {describe_integrity(result)}"
    sentences = [finding, *map(describe_score, result.scores), *as_written(result.written)]
    return Output(result, [integrity_table(result), *sentences])
