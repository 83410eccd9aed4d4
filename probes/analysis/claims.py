"""What two published scores prove, with no per-episode outcomes to go by."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from probes.analysis.printed import Printed, format_gap
from probes.envs import InputError
from probes.stats.cutoffs import Shape, exact_sufficient_gap, necessary_gap, sufficient_gap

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
    score_count: int
    score: float
    gap_count: int
    verdict: Verdict
    sentence: str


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


def claim(design: Design, baseline: Printed, score: Printed) -> Claim:
    shape = design.shape
    cutoffs, count = cutoffs_at(design, baseline.count(shape)), score.count(shape)
    gap, outcome = count - cutoffs.baseline_count, verdict(design, baseline, score)
    opening = f"Assuming {design.assumed}, {score.text} against {baseline.text} is"
    return Claim(
        **vars(design),
        **vars(cutoffs),
        warnings=_impossible_scores(shape, [baseline, score]),
        score_count=count,
        score=count / shape.episodes,
        gap_count=gap,
        verdict=outcome,
        sentence=f"{opening} {_describe_gain(design, cutoffs, gap, outcome)}",
    )


def _impossible_scores(shape: Shape, scores: list[Printed]) -> list[str]:
    return [
        f"{score.text} cannot arise from {shape.episodes} episodes, and was taken as a total of "
        f"{score.count(shape)}. If it is a mean over seeds or other trials, give --trials."
        for score in scores
        if not score.can_arise(shape)
    ]


def _describe_gain(design: Design, cutoffs: Cutoffs, gap: int, outcome: Verdict) -> str:
    def amount(count: int) -> str:
        things = f"episode{'s' * (count != 1)}" if design.top_score == 1 else "in total"
        return f"{format_gap(count / design.shape.episodes, design.top_score)} ({count} {things})"

    necessary, sufficient = cutoffs.necessary_count, cutoffs.sufficient_count
    test = f"under the paper's Wald test (one-sided, alpha = {design.alpha:g})"
    if outcome == "no_improvement":
        return f"no improvement, so there is no gain to find {test}."
    if outcome == "significant":
        assert sufficient is not None
        finding = (
            f"is significant {test}, whatever the per-episode outcomes: "
            f"{amount(sufficient)} is enough"
        )
    elif outcome == "indeterminate":
        certain = f"only {amount(sufficient)} or more" if sufficient else "no gain on this baseline"
        finding = (
            f"may or may not be significant {test}: that depends on the per-episode outcomes, and "
            f"{certain} is certain to be"
        )
    else:
        needed = f"that takes at least {amount(necessary)}" if necessary else None
        finding = (
            f"cannot be significant {test}, whatever the per-episode outcomes: "
            f"{needed or 'no gain on this baseline can be'}"
        )
    text = f"a gain of {amount(gap)}, which {finding}."
    if not design.paired or design.top_score > 1:
        return text
    if (exact := cutoffs.exact_sufficient_count) is None:
        return f"{text} The exact sign test finds no possible gain on this baseline significant."
    return (
        f"{text} Under the exact sign test, a gain of {amount(exact)} or more is always "
        f"significant, and this gain {'reaches' if gap >= exact else 'does not reach'} that."
    )
