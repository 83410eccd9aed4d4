"""Collect demos, train the probe and evaluate its checkpoints."""

from argparse import ArgumentParser, Namespace

from probes.cli import jobs
from probes.cli.output import Output
from probes.workflows.config import TrainConfig

EPILOG = f"""\
{jobs.COMMON_KEYS}{jobs.OUTPUT_KEY}\
  experiment=NAME     a recipe; see `manipaudit list`
  data.path=PATH      demos to read: a store, HDF5 files, a LeRobot folder or a hub name
  debug=quick         a very short run
  seed=N              of the weights and the batches
  model.image=false, model.task_code=false    the two controls
  model.head=NAME     the action head, such as flow
{jobs.SIMULATOR_KEYS}{jobs.EVALUATION_KEYS}"""


def add_flags(command: ArgumentParser) -> None:
    jobs.add_settings(command, multirun=True)


def run(arguments: Namespace) -> Output:
    return jobs.run_job(TrainConfig, arguments, _train)


def _train(config: TrainConfig) -> Output:
    from probes.workflows.train import train

    return jobs.summarized(train, config)
