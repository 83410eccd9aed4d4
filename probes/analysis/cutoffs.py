"""The gaps that can be, and must be, significant, and the verdict that they give on two scores."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from probes.analysis.printed import Printed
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


def make_design(benchmark: str | None, shape: Shape, alpha: float, paired: bool) -> Design:
    scale = f", each scored 0 to {shape.top_score}" if shape.top_score > 1 else ""
    assumed = (
        f"{benchmark + ' with ' if benchmark else ''}{shape.tasks} task{'s' * (shape.tasks > 1)} "
        f"x {shape.trials} {'paired' if paired else 'unpaired'} trials{scale}"
    )
    return Design(benchmark, shape.tasks, shape.trials, shape.top_score, alpha, paired, assumed)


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
