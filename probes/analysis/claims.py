"""What two published scores prove, with no per-episode outcomes to go by."""

import math
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist
from typing import Literal

from probes.analysis.printed import Printed, format_gap
from probes.envs import InputError
from probes.stats.cutoffs import (
    Shape,
    exact_necessary_gap,
    exact_sufficient_gap,
    necessary_gap,
    sufficient_gap,
)

Verdict = Literal["no_improvement", "not_significant", "indeterminate", "significant"]

MAX_BASELINES = 25_000


@dataclass(frozen=True)
class Design:
    """How the scores were measured, and the one-sided test's level. `assumed` is that in words."""

    benchmark: str | None
    tasks: int
    trials: int
    top_score: int
    alpha: float
    paired: bool
    assumed: str

    @property
    def shape(self) -> Shape:
        return Shape(self.tasks, self.trials, self.top_score)


@dataclass(frozen=True)
class Cutoffs:
    """The gaps over one baseline, as totals (`_count`) and as mean scores (`_gap`).

    A gain below the necessary gap is never significant. One at or above the sufficient gap always
    is. A gap is None if no possible gain is large enough.
    """

    baseline_count: int
    baseline: float
    necessary_count: int | None
    sufficient_count: int | None
    exact_sufficient_count: int | None
    necessary_gap: float | None
    sufficient_gap: float | None
    exact_sufficient_gap: float | None


@dataclass(frozen=True)
class BaselineCutoffs(Cutoffs, Design):
    warnings: list[str]


@dataclass(frozen=True)
class Claim(BaselineCutoffs):
    """`verdict` is the paper's, on the nearest totals.

    `exact_verdict` holds for all totals that are printed so, under the sign test where there is
    one. It is never `significant` beside an untested ±.
    """

    score_count: int
    score: float
    gap_count: int
    verdict: Verdict
    exact_verdict: Verdict
    sentence: str
    p_seeds: None = None


def make_design(benchmark: str | None, shape: Shape, alpha: float, paired: bool) -> Design:
    scale = f", each scored 0 to {shape.top_score}" if shape.top_score > 1 else ""
    assumed = (
        f"{benchmark + ' with ' if benchmark else ''}{shape.tasks} task{'s' * (shape.tasks > 1)} "
        f"x {shape.trials} {'paired' if paired else 'unpaired'} trials{scale}"
    )
    return Design(benchmark, shape.tasks, shape.trials, shape.top_score, alpha, paired, assumed)


def cutoff(design: Design, baseline: Printed) -> BaselineCutoffs:
    cutoffs = cutoffs_at(design, baseline.count(design.shape))
    warnings = _impossible_scores(design.shape, [baseline])
    return BaselineCutoffs(**vars(design), **vars(cutoffs), warnings=warnings)


def cutoffs_at(design: Design, baseline_count: int) -> Cutoffs:
    return _cutoffs(design.shape, design.alpha, design.paired, baseline_count)


@lru_cache(maxsize=4096)
def _cutoffs(shape: Shape, alpha: float, paired: bool, baseline_count: int) -> Cutoffs:
    has_exact_test = paired and shape.top_score == 1
    counts = (
        necessary_gap(shape, baseline_count, alpha, paired),
        sufficient_gap(shape, baseline_count, alpha, paired),
        exact_sufficient_gap(shape, baseline_count, alpha) if has_exact_test else None,
    )
    gaps = (count and count / shape.episodes for count in counts)
    return Cutoffs(baseline_count, baseline_count / shape.episodes, *counts, *gaps)


def all_cutoffs(design: Design) -> list[Cutoffs]:
    if design.shape.top_total > MAX_BASELINES:
        raise InputError(
            f"This shape has {design.shape.top_total:,} baselines, over the limit of "
            f"{MAX_BASELINES:,} for a table or plot. Ask for one with --baseline."
        )
    return [cutoffs_at(design, baseline) for baseline in range(design.shape.top_total + 1)]


def verdict(design: Design, baseline: Printed, score: Printed) -> Verdict:
    if score.mean <= baseline.mean:
        return "no_improvement"
    cutoffs = cutoffs_at(design, baseline.count(design.shape))
    gap = score.count(design.shape) - cutoffs.baseline_count
    if cutoffs.necessary_count is None or gap < cutoffs.necessary_count:
        return "not_significant"
    if cutoffs.sufficient_count is not None and gap >= cutoffs.sufficient_count:
        return "significant"
    return "indeterminate"


def verdict_for_all_totals(
    design: Design, baseline: Printed, score: Printed, exact: bool
) -> Verdict:
    """A printed score stands for a range of totals, and its two ends settle the verdict."""
    if score.mean <= baseline.mean:
        return "no_improvement"
    (old_least, old_most), (new_least, new_most) = (
        printed.count_range(design.shape) for printed in (baseline, score)
    )
    necessary = cutoffs_at(design, old_least).necessary_count
    sufficient = cutoffs_at(design, old_most).sufficient_count
    if exact and design.paired:
        necessary, sufficient = exact_cutoffs(design, old_least, old_most)
    if necessary is None or new_most - old_least < necessary:
        return "not_significant"
    is_enough = sufficient is not None and new_least - old_most >= sufficient
    return "significant" if is_enough else "indeterminate"


def exact_cutoffs(design: Design, least: int, most: int) -> tuple[int | None, int | None]:
    """The necessary and the sufficient gap of the exact paired test, over a range of baselines."""
    if design.top_score == 1:
        return exact_necessary_gap(design.alpha), cutoffs_at(design, most).exact_sufficient_count
    wald, by_wins = cutoffs_at(design, most).sufficient_count, sufficient_by_wins(design, least)
    return cutoffs_at(design, least).necessary_count, wald and by_wins and max(wald, by_wins)


def sufficient_by_wins(design: Design, baseline_count: int) -> int | None:
    """A gain in the total may come from a few episodes that go from 0 to the top score."""
    whole = Shape(design.tasks, design.trials, 1)
    wins = exact_sufficient_gap(whole, baseline_count // design.top_score, design.alpha)
    return wins and wins * design.top_score


def claim(design: Design, baseline: Printed, score: Printed) -> Claim:
    shape = design.shape
    cutoffs, count = cutoffs_at(design, baseline.count(shape)), score.count(shape)
    gap, outcome = count - cutoffs.baseline_count, verdict(design, baseline, score)
    opening = f"Assuming {design.assumed}, {score.text} against {baseline.text} is"
    exact = verdict_for_all_totals(design, baseline, score, exact=True)
    has_spread = bool(baseline.spread or score.spread)
    return Claim(
        **vars(design),
        **vars(cutoffs),
        warnings=_impossible_scores(shape, [baseline, score]),
        score_count=count,
        score=count / shape.episodes,
        gap_count=gap,
        verdict=outcome,
        exact_verdict="indeterminate" if has_spread and exact == "significant" else exact,
        sentence=f"{opening} {_describe_gain(design, cutoffs, baseline, score)}",
    )


def episodes_to_be_certain(claimed: Claim) -> int | None:
    """About how many episodes would make these two means significant whatever the outcomes.

    None if they have that many already, so that only their rounding or a ± is in the way.
    """
    old, new = (mean / claimed.top_score for mean in (claimed.baseline, claimed.score))
    if new <= old:
        return None
    most_disagreement, z = min(old + new, 2 - old - new), NormalDist().inv_cdf(claimed.alpha)
    # The second term is the sign test's correction for continuity.
    episodes = math.ceil(z**2 * most_disagreement / (new - old) ** 2 + 2 / (new - old))
    return episodes if episodes > claimed.shape.episodes else None


def _impossible_scores(shape: Shape, scores: list[Printed]) -> list[str]:
    return [
        f"{score.text} cannot arise from {shape.episodes} episodes, and was taken as a total of "
        f"{score.count(shape)}. If it is a mean over training seeds, write it as MEAN±SD and give "
        "--seeds. If the benchmark had another shape, give that."
        for score in scores
        if not score.can_arise(shape) and not score.spread
    ]


def _describe_gain(design: Design, cutoffs: Cutoffs, baseline: Printed, score: Printed) -> str:
    test = f"under the paper's Wald test (one-sided, alpha = {design.alpha:g})"
    nearest = verdict(design, baseline, score)
    if nearest == "no_improvement":
        return f"no improvement, so there is no gain to find {test}."
    gain = f"a gain of {_amount(design, score.count(design.shape) - cutoffs.baseline_count)}"
    if baseline.spread or score.spread:
        return f"{gain}. {_describe_spread(nearest, test)}"
    if nearest != verdict_for_all_totals(design, baseline, score, exact=False):
        finding = _describe_rounding(design, baseline, score, nearest, test)
    else:
        finding = _describe_verdict(design, cutoffs, nearest, test)
    return f"{gain}, which {finding}.{_describe_exact(design, cutoffs, baseline, score)}"


def _describe_spread(nearest: Verdict, test: str) -> str:
    if nearest == "not_significant":
        start = f"That is too small to be significant {test}. The ± is untested"
    else:
        start = "The ± is untested, and variance between training seeds could explain the gain"
    return f"{start}: give the number of seeds as --seeds N."


def _describe_rounding(
    design: Design, baseline: Printed, score: Printed, nearest: Verdict, test: str
) -> str:
    """The nearest totals give a verdict that other totals, which are printed the same, do not."""
    old, new = (printed.count_range(design.shape) for printed in (baseline, score))
    ends = (old[1], new[0]) if nearest == "significant" else (old[0], new[1])
    return (
        f"may or may not be significant {test}: the scores are rounded, and may be totals of "
        f"{ends[1]} against {ends[0]}"
    )


def _describe_verdict(design: Design, cutoffs: Cutoffs, outcome: Verdict, test: str) -> str:
    necessary, sufficient = (
        count and _amount(design, count)
        for count in (cutoffs.necessary_count, cutoffs.sufficient_count)
    )
    if outcome == "significant":
        return f"is significant {test}, whatever the per-episode outcomes: {sufficient} is enough"
    if outcome == "indeterminate":
        certain = f"only {sufficient} or more" if sufficient else "no gain on this baseline"
        return (
            f"may or may not be significant {test}: that depends on the per-episode outcomes, and "
            f"{certain} is certain to be"
        )
    needed = f"that takes at least {necessary}" if necessary else "no gain on this baseline can be"
    return f"cannot be significant {test}, whatever the per-episode outcomes: {needed}"


def _describe_exact(design: Design, cutoffs: Cutoffs, baseline: Printed, score: Printed) -> str:
    exact = verdict_for_all_totals(design, baseline, score, exact=True)
    if not design.paired or design.top_score > 1:
        is_same = exact == verdict_for_all_totals(design, baseline, score, exact=False)
        return "" if is_same else " Under the exact test it depends on the episodes."
    if cutoffs.exact_sufficient_count is None:
        return " The exact sign test finds no possible gain on this baseline significant."
    if exact == "significant":
        return " It is significant under the exact sign test too."
    if exact == "not_significant":
        least = _amount(design, exact_necessary_gap(design.alpha))
        return f" Under the exact sign test it cannot be, as that takes at least {least}."
    return (
        " Under the exact sign test it depends on the episodes: only a gain of "
        f"{_amount(design, cutoffs.exact_sufficient_count)} or more, before rounding, settles that."
    )


def _amount(design: Design, count: int) -> str:
    things = f"episode{'s' * (count != 1)}" if design.top_score == 1 else "in total"
    return f"{format_gap(count / design.shape.episodes, design.top_score)} ({count} {things})"
