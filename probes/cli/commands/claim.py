"""Say what two published scores prove."""

from argparse import ArgumentParser, Namespace

from probes.analysis.claims import Claim, claim
from probes.analysis.seed_claims import ClaimedSeeds, SeedsClaim, claim_over_seeds
from probes.cli import flags
from probes.cli.output import Output


def add_flags(command: ArgumentParser) -> None:
    command.add_argument("--baseline", required=True, metavar="X", help=flags.SCORE_HELP)
    command.add_argument("--score", required=True, metavar="Y", help="the claimed score, likewise")
    flags.add_design(command)
    flags.add_seeds(command)


def run(arguments: Namespace) -> Output:
    seeds = flags.seeds_from(arguments)
    result = _over_seeds(arguments, seeds) if seeds else _over_episodes(arguments)
    return Output(result, [result.sentence, *(f"Warning: {text}" for text in result.warnings)])


def _over_episodes(arguments: Namespace) -> Claim:
    design = flags.design_from(arguments)
    baseline, score = (
        flags.score_from(arguments, flag, design.top_score, design.shape.episodes)
        for flag in ("baseline", "score")
    )
    return claim(design, baseline, score)


def _over_seeds(arguments: Namespace, seeds: ClaimedSeeds) -> SeedsClaim:
    """This test does not need the benchmark's shape."""
    has_shape = arguments.benchmark or arguments.tasks or arguments.trials
    shape = flags.design_from(arguments).shape if has_shape else None
    top_score = shape.top_score if shape else arguments.max_score or 1
    baseline, score = (flags.score_from(arguments, f, top_score) for f in ("baseline", "score"))
    return claim_over_seeds(
        baseline, score, seeds, arguments.alpha, top_score, shape, not arguments.unpaired
    )
