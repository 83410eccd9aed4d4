"""Turn one of the paper's published checkpoints into one that `eval` takes."""

from argparse import ArgumentParser, Namespace

from probes.cli import flags
from probes.cli.output import Output
from probes.system.paths import expand_home
from probes.workflows.config import TrainConfig


def add_flags(command: ArgumentParser) -> None:
    command.add_argument("path", type=expand_home, metavar="FILE", help="such as step13425.pt")
    command.add_argument(
        "--output",
        type=flags.file_ending(".ckpt"),
        required=True,
        metavar="FILE",
        help="the checkpoint to write",
    )


def run(arguments: Namespace) -> Output:
    from probes.cli.overrides import load_config
    from probes.workflows.convert import convert

    def load_recipe(name: str) -> TrainConfig:
        return load_config(TrainConfig, [f"experiment={name}", "output=unused"])

    result = convert(arguments.path, arguments.output, load_recipe)
    return Output(result, [f"Wrote {result.path}: step {result.step:,} on {result.benchmark}."])
