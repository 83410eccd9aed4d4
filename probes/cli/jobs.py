"""What the commands that take Hydra overrides share. Hydra is imported only when one runs."""

import contextlib
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel

from probes.cli.output import Output
from probes.envs import InputError
from probes.records.sweep_summary import Summary, summarize
from probes.report.scores import summary_parts
from probes.system.errors import MachineryError
from probes.system.paths import expand_home
from probes.workflows.config import Rollouts

Config = TypeVar("Config", bound=BaseModel)
RolloutConfig = TypeVar("RolloutConfig", bound=Rollouts)

COMMON_KEYS = "common settings (docs/reference.md has all):\n"
OUTPUT_KEY = "  output=DIR          where to write; the same command resumes from what is there\n"
SIMULATOR_KEYS = """\
  benchmark=NAME      see `manipaudit list`
  benchmark.protocol=NAME     see `manipaudit list BENCHMARK`
  condition=NAME      how starts are drawn; see `manipaudit list BENCHMARK`
  tasks=[0,3]         by index or name; all by default
  workers=N           simulator processes; by default, what cores and memory allow
"""
EVALUATION_KEYS = """\
  episodes=N          for each task
  split=NAME          test, validation or train
  exact=true          outcomes that do not depend on the workers
  videos=N            episodes to film
  traces=true         keep what `manipaudit diverge` needs
  interactions=true   keep what the policy saw and did
  method.name=TEXT    what to call the policy; also method.models and method.configuration
  device=NAME         auto, cpu or cuda:N
  cluster=auto        roll out on a running Ray cluster
"""


def add_settings(command: ArgumentParser, multirun: bool = False) -> None:
    overrides = command.add_argument("overrides", nargs="*", metavar="key=value")
    vars(overrides)["completer"] = complete_setting  # argcomplete looks for it there.
    add_hydra_flags(command)
    if multirun:
        command.add_argument(
            "--multirun",
            action="store_true",
            help="a job for each of seed=0,1,2; on Slurm with hydra/launcher=submitit_slurm",
        )


def complete_setting(**typed: Any) -> list[str]:
    from probes.cli import completing

    return completing.complete_setting(**typed)


def add_hydra_flags(command: ArgumentParser) -> None:
    command.add_argument("--cfg", choices=["job"], help="print the resolved config, and stop")
    command.add_argument("--resolve", action="store_true", help="--cfg job always does this")
    command.add_argument(
        "--config-dir",
        type=expand_home,
        metavar="DIR",
        help="your own configs, such as DIR/experiment/mine.yaml for experiment=mine",
    )


def run_job(kind: type[Config], arguments: Namespace, job: Callable[[Config], Output]) -> Output:
    """Call `job` with the config. With --cfg print it instead, and with --multirun launch many."""
    from probes.cli.overrides import compose_settings, load_config

    if arguments.resolve and not arguments.cfg:
        raise InputError("--resolve goes with --cfg job. Give that too, or leave it out.")
    if getattr(arguments, "multirun", False):
        from probes.cli.multirun import multirun

        if arguments.cfg:
            raise InputError("--cfg job prints the config of one job. Leave out --multirun.")
        return multirun(kind, arguments)
    if arguments.cfg:
        settings = compose_settings(kind, arguments.overrides, arguments.config_dir)
        return Output(settings, [yaml.safe_dump(settings, sort_keys=False).rstrip()])
    return job(load_config(kind, arguments.overrides, arguments.config_dir))


def summarized(job: Callable[[RolloutConfig], Summary], config: RolloutConfig) -> Output:
    """Run a job that fills a run folder. If faults cut it short, still show how far it got."""
    try:
        summary = job(config)
    except MachineryError as error:
        with contextlib.suppress(InputError):
            summary = summarize(config.output)
            return Output(summary, summary_parts(summary), error=error)
        raise
    return Output(summary, summary_parts(summary))
