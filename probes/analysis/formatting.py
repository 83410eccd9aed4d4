"""Scores, gaps and p-values as they are printed in sentences."""

from collections.abc import Sequence


def format_score(mean: float, top_score: int) -> str:
    return f"{100 * mean:.1f}%" if top_score == 1 else f"{mean:.3f}"


def format_gap(mean: float, top_score: int, sign: str = "") -> str:
    """A gap between success rates is in percentage points."""
    if top_score > 1:
        return f"{mean:{sign}.3f}"
    return f"{100 * mean:{sign}.2f}".removesuffix("0") + " points"


def format_upper_bound(bound: float, top_score: int) -> str:
    """The most that a drop or a gain could be, which is never shown as negative."""
    return format_gap(round(max(0, bound), 3), top_score)


def format_scored(score: float | None, interval: Sequence[float] | None, top_score: int) -> str:
    if score is None or interval is None:
        return "none"
    mean, low, high = (format_score(value, top_score) for value in (score, *interval))
    return f"{mean} (95% interval {low} to {high})"


def format_p(value: float) -> str:
    return f"p = {value:.3g}" if value >= 1e-12 else "p < 1e-12"
