"""Say what two published scores prove."""

from argparse import ArgumentParser, Namespace

from probes.analysis.claims import claim
from probes.cli import flags
from probes.cli.output import Output


def add_flags(command: ArgumentParser) -> None:
    command.add_argument("--baseline", required=True, metavar="X", help=flags.SCORE_HELP)
    command.add_argument("--score", required=True, metavar="Y", help="the claimed score, likewise")
    flags.add_design(command)


def run(arguments: Namespace) -> Output:
    design = flags.design_from(arguments)
    baseline, score = (
        flags.score_from(arguments, flag, design.top_score, design.shape.episodes)
        for flag in ("baseline", "score")
    )
    result = claim(design, baseline, score)
    return Output(result, [result.sentence, *(f"Warning: {text}" for text in result.warnings)])
