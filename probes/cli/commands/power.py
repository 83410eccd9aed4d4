"""Find how many episodes it takes to show a gain."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from fractions import Fraction

from probes.analysis.formatting import format_gap, format_score
from probes.analysis.planning import EpisodesNeeded, plan_episodes, within_benchmark
from probes.analysis.shapes import find_shape
from probes.cli import flags
from probes.cli.output import Output
from probes.records.values import MAX_TOP_SCORE


def add_flags(command: ArgumentParser) -> None:
    command.add_argument("--baseline", required=True, metavar="X", help=flags.SCORE_HELP)
    target = command.add_mutually_exclusive_group(required=True)
    target.add_argument("--score", metavar="Y", help="the candidate's true score, likewise")
    target.add_argument("--gap", metavar="G", help="or its gain, in percentage points or score")
    command.add_argument(
        "--power", type=flags.between(0.5, 0.9999), default=0.8, help="by default 0.8"
    )
    command.add_argument(
        "--disagreement", metavar="D", help="measured percentage of pairs with one success"
    )
    command.add_argument(
        "--sd",
        type=flags.between(1e-6, 2.0 * MAX_TOP_SCORE),
        help="measured, of a pair's difference",
    )
    flags.add_shape(command)
    flags.add_alpha(command)


def run(arguments: Namespace) -> Output:
    def typed(flag: str, top_score: int) -> Fraction:
        return flags.score_from(arguments, flag, top_score).mean

    tasks = arguments.tasks or (None if arguments.benchmark else 1)
    shape = find_shape(arguments.benchmark, tasks, 2, arguments.max_score)
    top = shape.top_score
    baseline = typed("baseline", top)
    result = plan_episodes(
        baseline,
        typed("score", top) if arguments.gap is None else baseline + typed("gap", top),
        tasks=shape.tasks,
        top_score=top,
        alpha=arguments.alpha,
        wanted=arguments.power,
        disagreement=None if arguments.disagreement is None else typed("disagreement", 1),
        deviation=arguments.sd,
    )
    if arguments.benchmark:
        result = within_benchmark(result, arguments.benchmark)
    return Output(result, list(_describe(result)))


def _describe(result: EpisodesNeeded) -> Iterator[str]:
    top = result.top_score
    test = "exact sign test" if top == 1 else "paper's Wald test, by the normal approximation"
    each = f" ({result.trials:,} for each of {result.tasks} tasks)" if result.tasks > 1 else ""
    yield (
        f"{result.episodes:,} paired episodes{each} show a gain of "
        f"{format_gap(result.score - result.baseline, top)} on "
        f"{format_score(result.baseline, top)} with a chance of {result.power:.0%}, under the "
        f"{test} (one-sided, alpha = {result.alpha:g})."
    )
    if result.official_starts:
        other = result.other_condition
        yield (
            f"The benchmark has {result.official_starts:,} official starts for each task, so they "
            "cannot show this gain with that chance."
            + f" Draw new ones with condition={other} episodes={result.trials}."
            * bool(other)
        )
    if result.disagreement is not None:
        yield f"The paper's Wald test needs {result.wald_episodes:,}."
        yield f"Assuming that {100 * result.disagreement:.3g}% of pairs disagree (--disagreement)."
    else:
        yield f"Assuming that a pair's difference has an sd of {result.sd:.3g} (--sd)."
