"""Find which inputs a policy needs, and whether it does what its instruction asks for."""

from argparse import ArgumentParser, Namespace

from probes.cli import jobs
from probes.cli.output import Output
from probes.report.ablations import (
    ablation_table,
    describe_ablation,
    describe_omissions,
    describe_use,
)
from probes.report.conclusions import CONCLUSIONS
from probes.report.document import as_written
from probes.workflows.ablate import ablate
from probes.workflows.config import AblateConfig

EPILOG = f"""\
Give the settings of your `eval` command, with a new output folder.

{jobs.COMMON_KEYS}{jobs.OUTPUT_KEY}\
  checkpoint=FILE, run=DIR or policy=NAME     the policy
  inputs=[A,B]        of instruction_blank, instruction_paraphrased, instruction_swapped, state
                      and camera_NAME; all by default
  fill=first          hold a camera or the state at its first value; by default it is blank
  paraphrases=FILE    a table with the columns instruction and paraphrase
  episodes=N          for each task and each input
{jobs.SIMULATOR_KEYS}"""


def add_flags(command: ArgumentParser) -> None:
    jobs.add_settings(command)


def run(arguments: Namespace) -> Output:
    return jobs.run_job(AblateConfig, arguments, _ablate)


def _ablate(config: AblateConfig) -> Output:
    result = ablate(config)
    sentences = [
        *(describe_ablation(row, result) for row in result.ablations),
        *describe_omissions(result),
        f"{CONCLUSIONS[result.conclusion]}: {describe_use(result)}",
    ]
    table = [ablation_table(result)] if result.ablations else []
    return Output(result, [*table, *sentences, *as_written(result.written)])
