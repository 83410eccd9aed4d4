"""What two published scores prove."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from probes.analysis.printed import Printed, format_gap
from probes.envs import InputError
from probes.stats.cutoffs import Shape, exact_sufficient_gap, necessary_gap, sufficient_gap

Verdict = Literal["no_improvement", "not_significant", "indeterminate", "significant"]

MAX_BASELINES = 25_000


@dataclass(frozen=True)
class Design:
    """How the two scores were measured, and the level of the one-sided test."""

    benchmark: str | None
    shape: Shape
    alpha: float
    paired: bool

    def describe(self) -> dict[str, Any]:
        shape = self.shape
        scale = f", each scored 0 to {shape.top_score}" if shape.top_score > 1 else ""
        return {
            "benchmark": self.benchmark,
            "tasks": shape.tasks,
            "trials": shape.trials,
            "top_score": shape.top_score,
            "alpha": self.alpha,
            "paired": self.paired,
            "assumed": (
                f"{self.benchmark + ' with ' if self.benchmark else ''}{shape.tasks} "
                f"task{'s' * (shape.tasks > 1)} x {shape.trials} "
                f"{'paired' if self.paired else 'unpaired'} trials{scale}"
            ),
        }


def cutoff(design: Design, baseline: Printed) -> dict[str, Any]:
    return {
        **design.describe(),
        **cutoffs_at(design, baseline.count(design.shape)),
        "warnings": impossible_scores(design.shape, [baseline]),
    }


@lru_cache(maxsize=4096)
def cutoffs_at(design: Design, baseline: int) -> dict[str, Any]:
    """Each gap over a baseline total, as a count and as a difference of mean scores."""
    shape, alpha, paired = design.shape, design.alpha, design.paired
    has_exact = paired and shape.top_score == 1
    gaps = {
        "necessary": necessary_gap(shape, baseline, alpha, paired),
        "sufficient": sufficient_gap(shape, baseline, alpha, paired),
        "exact_sufficient": exact_sufficient_gap(shape, baseline, alpha) if has_exact else None,
    }
    return {
        "baseline_count": baseline,
        "baseline": baseline / shape.episodes,
        **{f"{name}_count": gap for name, gap in gaps.items()},
        **{f"{name}_gap": gap and gap / shape.episodes for name, gap in gaps.items()},
    }


def all_cutoffs(design: Design) -> list[dict[str, Any]]:
    if design.shape.top_total > MAX_BASELINES:
        raise InputError(
            f"This shape has {design.shape.top_total:,} baselines, over the limit of "
            f"{MAX_BASELINES:,} for a table or plot. Ask for one with --baseline."
        )
    return [cutoffs_at(design, baseline) for baseline in range(design.shape.top_total + 1)]


def verdict(design: Design, baseline: Printed, score: Printed) -> Verdict:
    if score.mean <= baseline.mean:
        return "no_improvement"
    gaps = cutoffs_at(design, baseline.count(design.shape))
    gap = score.count(design.shape) - gaps["baseline_count"]
    if gaps["necessary_count"] is None or gap < gaps["necessary_count"]:
        return "not_significant"
    if gaps["sufficient_count"] is not None and gap >= gaps["sufficient_count"]:
        return "significant"
    return "indeterminate"


def claim(design: Design, baseline: Printed, score: Printed) -> dict[str, Any]:
    found = cutoff(design, baseline)
    count = score.count(design.shape)
    found |= {
        "score_count": count,
        "score": count / design.shape.episodes,
        "gap_count": count - found["baseline_count"],
        "verdict": verdict(design, baseline, score),
        "warnings": impossible_scores(design.shape, [baseline, score]),
    }
    return {**found, "sentence": _sentence(design, baseline, score, found)}


def impossible_scores(shape: Shape, scores: list[Printed]) -> list[str]:
    return [
        f"{score.text} cannot arise from {shape.episodes} episodes, and was taken as a total of "
        f"{score.count(shape)}. If it is a mean over seeds or other trials, give --trials."
        for score in scores
        if not score.can_arise(shape)
    ]


def _sentence(design: Design, baseline: Printed, score: Printed, found: dict[str, Any]) -> str:
    shape = design.shape

    def amount(count: int) -> str:
        things = f"episode{'s' * (count != 1)}" if shape.top_score == 1 else "in total"
        return f"{format_gap(count / shape.episodes, shape.top_score)} ({count} {things})"

    gap, necessary, sufficient, exact = (
        found[f"{name}_count"] for name in ("gap", "necessary", "sufficient", "exact_sufficient")
    )
    opening = f"Assuming {found['assumed']}, {score.text} against {baseline.text} is"
    test = f"under the paper's Wald test (one-sided, alpha = {design.alpha:g})"
    if found["verdict"] == "no_improvement":
        return f"{opening} no improvement, so there is no gain to find {test}."
    if found["verdict"] == "significant":
        finding = (
            f"is significant {test}, whatever the per-episode outcomes: "
            f"{amount(sufficient)} is enough"
        )
    elif found["verdict"] == "indeterminate":
        certain = f"only {amount(sufficient)} or more" if sufficient else "no gain on this baseline"
        finding = (
            f"may or may not be significant {test}: that depends on the per-episode outcomes, and "
            f"{certain} is certain to be"
        )
    else:
        needed = (
            f"that takes at least {amount(necessary)}"
            if necessary
            else "none on this baseline can be"
        )
        finding = f"cannot be significant {test}, whatever the per-episode outcomes: {needed}"
    sentence = f"{opening} a gain of {amount(gap)}, which {finding}."
    if not design.paired or shape.top_score > 1:
        return sentence
    if exact is None:
        return (
            f"{sentence} The exact sign test finds no possible gain on this baseline significant."
        )
    reached = "reaches" if gap >= exact else "does not reach"
    return (
        f"{sentence} The exact sign test is certain from {amount(exact)} on, "
        f"which this gain {reached}."
    )
