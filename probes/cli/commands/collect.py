"""Record a scripted expert's demos."""

from argparse import ArgumentParser, Namespace

from probes.cli import jobs
from probes.cli.output import Output
from probes.report.document import Listing, as_notes
from probes.system.text import counted
from probes.workflows.collect import collect
from probes.workflows.config import CollectConfig

EPILOG = f"""\
{jobs.COMMON_KEYS}\
  output=DIR          where to write; by default, the cache that train reads
  data.demos=N        successful demos for each task
  data.stride=N       steps between two stored frames
{jobs.SIMULATOR_KEYS}"""


def add_flags(command: ArgumentParser) -> None:
    jobs.add_settings(command)


def run(arguments: Namespace) -> Output:
    return jobs.run_job(CollectConfig, arguments, _collect)


def _collect(config: CollectConfig) -> Output:
    result = collect(config)
    rows = [(task.task, task.demos, task.attempts) for task in result.tasks]
    table = Listing("demos", "", ["Task", "Demos", "Attempts"], rows)
    demos, frames = counted(result.demos, "scripted demo"), counted(result.frames, "frame")
    total = f"{demos} ({frames}) in {result.path}"
    return Output(result, [table, total, *as_notes(result.notes)])
