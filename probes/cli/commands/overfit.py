"""Find what a policy loses under other test conditions."""

import re
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from probes.analysis.overfitting import Overfitting, find_overfitting
from probes.cli import flags, jobs
from probes.cli.output import Output
from probes.envs import InputError
from probes.records.overfit import name_conditions, read_conditions
from probes.report.conclusions import CONCLUSIONS
from probes.report.document import as_written
from probes.report.drops import describe_drop, drop_parts, plot_drops
from probes.system.paths import expand_home
from probes.system.sections import DEFAULT_TOLERANCE
from probes.workflows.config import OverfitConfig
from probes.workflows.overfit import overfit

EPILOG = """\
to run the conditions first, give eval's settings in place of the files, and:
  conditions=[A,B]    by default, all that test overfitting; see `manipaudit list BENCHMARK`
  run=DIR             a training folder, for its final checkpoint
"""


def add_flags(command: ArgumentParser) -> None:
    command.add_argument(
        "overrides",
        nargs="+",
        metavar="PATH",
        help="results to analyse; or key=value to run them first",
    )
    command.add_argument("--plot", type=flags.FIGURE, metavar="FILE", help="draw the forest plot")
    jobs.add_hydra_flags(command)
    _add_file_flags(command)


def _add_file_flags(command: ArgumentParser) -> None:
    command.add_argument(
        "--official", default="official", metavar="NAME", help="the condition to compare with"
    )
    command.add_argument(
        "--condition",
        action="append",
        default=[],
        metavar="NAME",
        help="of each file that names none, in order",
    )
    flags.add_alpha(command)
    flags.add_tolerance(command, DEFAULT_TOLERANCE)
    flags.add_reading(command)


def run(arguments: Namespace) -> Output:
    if any(map(_is_setting, arguments.overrides)):
        _refuse_file_flags(arguments)
        return jobs.run_job(
            OverfitConfig, arguments, lambda config: _present(overfit(config), arguments.plot)
        )
    if arguments.cfg or arguments.resolve or arguments.config_dir:
        raise InputError("--cfg, --resolve and --config-dir are for key=value settings, not files.")
    paths, options = map(expand_home, arguments.overrides), flags.read_options(arguments)
    tables = [table for path in paths for table in read_conditions(path, options)]
    tables = name_conditions(tables, arguments.condition)
    result = find_overfitting(tables, arguments.alpha, arguments.official, arguments.tolerance)
    return _present(result, arguments.plot)


def _is_setting(word: str) -> bool:
    """An existing folder called `lr=0.1` is a path, not a setting."""
    return bool(re.match(r"\+*[\w.]+=", word)) and not expand_home(word).exists()


def _refuse_file_flags(arguments: Namespace) -> None:
    _add_file_flags(parser := ArgumentParser())
    for key, default in vars(parser.parse_args([])).items():
        if vars(arguments)[key] != default:
            raise InputError(f"--{key.replace('_', '-')} is for files of results, not for a run.")


def _present(result: Overfitting, plot: Path | None) -> Output:
    if plot:
        plot_drops(result, plot)
        result = replace(result, written=[*result.written, str(plot)])
    policy = result.policy or "the policy"
    sentences = [
        f"{CONCLUSIONS[row.conclusion]}: {describe_drop(row, result, policy, None)}"
        for row in result.conditions
    ]
    caveat = "Passing does not make a benchmark valid."
    parts = [*drop_parts(result, policy), *sentences, caveat, *as_written(result.written)]
    return Output(result, parts)
