"""What two published means prove, given their spread over training seeds."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from probes.analysis.cutoffs import Design, Verdict, make_design, verdict_for_all_totals
from probes.analysis.formatting import format_gap, format_p
from probes.analysis.printed import Printed
from probes.envs import InputError
from probes.stats.cutoffs import Shape, exact_necessary_gap
from probes.stats.permutation import is_within
from probes.stats.seeds import OverSeeds, seeds_test


@dataclass(frozen=True)
class ClaimedSeeds:
    """How many seeds are behind each mean, and whether its ± is a standard error or an sd."""

    count: int
    standard_error: bool = False


@dataclass(frozen=True)
class SeedsClaim:
    """`verdict` is Welch's, on the means as printed.

    `exact_verdict` is `significant` only if that holds however the means were rounded, and the
    exact test passes on a run of the given shape whatever its outcomes.
    """

    baseline: float
    score: float
    baseline_sd: float
    score_sd: float
    seeds: int
    alpha: float
    p_seeds: float
    verdict: Verdict
    exact_verdict: Verdict
    sentence: str
    warnings: list[str]


def claim_over_seeds(
    baseline: Printed,
    score: Printed,
    seeds: ClaimedSeeds,
    alpha: float,
    top_score: int,
    shape: Shape | None,
    paired: bool = True,
) -> SeedsClaim:
    """With the `shape` of one seed's run, a gain of too few episodes is never significant."""
    old, new = (_over_seeds(printed, seeds) for printed in (baseline, score))
    p, gain = seeds_test(old, new), score.mean - baseline.mean
    test = (
        f"Welch's test over {seeds.count} seeds each ({format_p(p)}, one-sided, alpha = {alpha:g})"
    )
    verdict: Verdict = "not_significant"
    if gain <= 0:
        verdict, finding = "no_improvement", "no improvement"
    else:
        finding = f"a gain of {format_gap(float(gain), top_score)}, which is"
        if not is_within(p, alpha):
            finding += f" not significant by {test}"
        elif shape and gain * shape.episodes * seeds.count < exact_necessary_gap(alpha):
            finding += f" too few episodes to be significant, though it passes {test}"
        else:
            verdict, finding = "significant", f"{finding} significant by {test}"
    kind = "standard error" if seeds.standard_error else "standard deviation"
    sentence = (
        f"Taking each ± as a {kind} over training seeds, {score.text} against {baseline.text} is "
        f"{finding}."
    )
    doubts: list[str] = []
    if verdict == "significant":
        design = make_design(None, shape, alpha, paired) if shape else None
        doubts += _doubts(baseline, score, seeds, alpha, design)
    return SeedsClaim(
        baseline=old.mean,
        score=new.mean,
        baseline_sd=old.sd,
        score_sd=new.sd,
        seeds=seeds.count,
        alpha=alpha,
        p_seeds=p,
        verdict=verdict,
        exact_verdict="indeterminate" if doubts else verdict,
        sentence=sentence,
        warnings=doubts,
    )


def _doubts(
    baseline: Printed, score: Printed, seeds: ClaimedSeeds, alpha: float, design: Design | None
) -> Iterator[str]:
    """What a gain that passes Welch's test may still fail."""
    old, new = (_over_seeds(printed, seeds) for printed in (baseline, score))
    rounding = float(baseline.precision + score.precision) / 2
    if not is_within(seeds_test(old, new._replace(mean=new.mean - rounding)), alpha):
        yield "The means are rounded, and the least gain that is printed so is not significant."
    if not design or verdict_for_all_totals(design, baseline, score, exact=True) != "significant":
        yield "The episodes are not tested. `manipaudit compare` tests both, from the outcomes."


def _over_seeds(printed: Printed, seeds: ClaimedSeeds) -> OverSeeds:
    if printed.spread is None:
        raise InputError(
            f"{printed.text} has no ±, so it cannot be tested over seeds. Write it as MEAN±SD, or "
            "leave out the number of seeds."
        )
    spread = float(printed.spread.mean or printed.spread.precision / 2)  # A ±0.0 was rounded.
    scale = math.sqrt(seeds.count) if seeds.standard_error else 1
    return OverSeeds(float(printed.mean), spread * scale, seeds.count)
