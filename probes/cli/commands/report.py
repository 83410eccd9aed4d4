"""Write one HTML page on an audit, or on any runs and results."""

from argparse import ArgumentParser, Namespace

from probes.audit.gathering import Sources
from probes.audit.report import report_lines, write_report
from probes.cli import flags
from probes.cli.output import Output
from probes.envs import InputError
from probes.system.paths import expand_home
from probes.training.config import LoggerConfig


def add_flags(command: ArgumentParser) -> None:
    command.add_argument(
        "paths",
        type=expand_home,
        nargs="+",
        metavar="PATH",
        help="audits, trainings, runs, labelled sets, a folder of those, or files of results",
    )
    command.add_argument("--output", type=flags.file_ending(".html"), required=True, metavar="FILE")
    command.add_argument(
        "--paper", type=expand_home, metavar="DIR", help="also write tables and PDF figures"
    )
    command.add_argument("--wandb", metavar="PROJECT", help="also log it; or TEAM/PROJECT")
    command.add_argument("--benchmark", metavar="NAME", help="of the files that name none")
    command.add_argument(
        "--baseline", type=expand_home, metavar="PATH", help="results that the others should beat"
    )
    command.add_argument("--claim", nargs=2, metavar=("BASELINE", "SCORE"), help=flags.SCORE_HELP)
    command.add_argument(
        "--seeds", type=flags.between(2, 10**6), metavar="N", help="behind each ± of the claim"
    )
    flags.add_tolerance(command, None)
    command.add_argument("--reference", metavar="X", help="the score that probes are compared with")
    command.add_argument(
        "--pass-mark",
        type=flags.between(0.01, 1.0),
        help="the share of it that raises a flag; by default 0.9",
    )
    command.add_argument(
        "--alpha", type=flags.between(0.001, 0.25), metavar="A", help="by default 0.05"
    )
    command.add_argument(
        "--verdicts",
        type=expand_home,
        action="append",
        default=[],
        metavar="FILE",
        help="of judges, from another tool",
    )
    flags.add_reading(command)


def run(arguments: Namespace) -> Output:
    criteria = {
        key: vars(arguments)[key] for key in ("reference", "pass_mark", "alpha", "tolerance")
    }
    if arguments.seeds and not arguments.claim:
        raise InputError("--seeds is for a --claim whose scores have a ± each. Leave it out.")
    criteria["claim_seeds"] = arguments.seeds
    criteria |= zip(("claim_baseline", "claim_score"), arguments.claim or (), strict=False)
    sources = Sources(
        arguments.paths,
        flags.read_options(arguments),
        arguments.benchmark,
        {key: value for key, value in criteria.items() if value is not None},
        arguments.baseline,
        arguments.verdicts,
    )
    logger = None if arguments.wandb is None else LoggerConfig.for_project(arguments.wandb)
    result = write_report(sources, arguments.output, arguments.paper, logger)
    return Output(result, report_lines(result.scorecards, result.notes, result.written))
