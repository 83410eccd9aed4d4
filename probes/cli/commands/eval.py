"""Evaluate a checkpoint, a training folder, a server, a class or a built-in policy."""

from argparse import ArgumentParser, Namespace
from functools import partial

from probes.cli import jobs
from probes.cli.output import Output
from probes.workflows.config import EvalConfig
from probes.workflows.evaluate import evaluate

EPILOG = f"""\
{jobs.COMMON_KEYS}{jobs.OUTPUT_KEY}\
  checkpoint=FILE, run=DIR or policy=NAME     what to evaluate; `manipaudit list` has the names
  policy.address=HOST:PORT or policy.target=MODULE:CLASS      where somebody else's policy is
  policy.chunk=N      actions executed for each observation
  baseline=PATH stop_early=true [margin=5]    stop once it is shown better, worse or no worse
  search=true         with run=DIR: find the best checkpoint without playing every episode
{jobs.SIMULATOR_KEYS}{jobs.EVALUATION_KEYS}"""


def add_flags(command: ArgumentParser) -> None:
    jobs.add_settings(command, multirun=True)


def run(arguments: Namespace) -> Output:
    return jobs.run_job(EvalConfig, arguments, partial(jobs.summarized, evaluate))
