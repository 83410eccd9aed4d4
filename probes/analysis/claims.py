"""What two published scores prove, with no per-episode outcomes to go by."""

import math
from dataclasses import dataclass
from statistics import NormalDist

from probes.analysis.claim_sentences import describe_claimed_gain
from probes.analysis.cutoffs import (
    Cutoffs,
    Design,
    Verdict,
    cutoffs_at,
    verdict,
    verdict_for_all_totals,
)
from probes.analysis.printed import Printed
from probes.stats.cutoffs import (
    Shape,
)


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


def cutoff(design: Design, baseline: Printed) -> BaselineCutoffs:
    cutoffs = cutoffs_at(design, baseline.count(design.shape))
    warnings = _impossible_scores(design.shape, [baseline])
    return BaselineCutoffs(**vars(design), **vars(cutoffs), warnings=warnings)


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
        sentence=f"{opening} {describe_claimed_gain(design, cutoffs, baseline, score)}",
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
