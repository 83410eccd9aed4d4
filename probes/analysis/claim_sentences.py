"""What two published scores prove, in words."""

from probes.analysis.cutoffs import Cutoffs, Design, Verdict, verdict, verdict_for_all_totals
from probes.analysis.formatting import format_gap
from probes.analysis.printed import Printed
from probes.stats.cutoffs import (
    exact_necessary_gap,
)


def describe_claimed_gain(
    design: Design, cutoffs: Cutoffs, baseline: Printed, score: Printed
) -> str:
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
