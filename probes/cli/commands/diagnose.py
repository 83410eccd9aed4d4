"""Find why a policy scores lower than it should: look for a mismatched convention."""

from argparse import ArgumentParser, Namespace

from probes.cli import jobs
from probes.cli.output import Output
from probes.report.diagnosis import diagnosis_parts
from probes.workflows.config import DiagnoseConfig

EPILOG = f"""\
Give the settings of your `eval` command, with a new output folder.

{jobs.COMMON_KEYS}{jobs.OUTPUT_KEY}\
  policy.address=HOST:PORT, policy.target=MODULE:CLASS, checkpoint=FILE or run=DIR
  episodes=N          validation episodes of each task for each setting; by default 10 in all
  data.path=DIR       demos to compare with; by default the scripted expert's
{jobs.SIMULATOR_KEYS}"""


def add_flags(command: ArgumentParser) -> None:
    jobs.add_settings(command)


def run(arguments: Namespace) -> Output:
    return jobs.run_job(DiagnoseConfig, arguments, _diagnose)


def _diagnose(config: DiagnoseConfig) -> Output:
    from probes.workflows.diagnose import diagnose  # The demos' readers are slow to import.

    result = diagnose(config)
    return Output(result, list(diagnosis_parts(result)))
