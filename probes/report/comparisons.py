"""Whether a candidate beats a baseline, in a sentence and as a table."""

from probes.analysis.comparison import Comparison
from probes.analysis.printed import format_gap, format_p, format_score
from probes.report.document import SCALE, Listing, as_figure, as_gap, as_range, as_score


def describe_gain(result: Comparison, candidate: str, baseline: str) -> str:
    """`candidate` and `baseline` are what the sentence calls the two policies."""
    top = result.top_score
    ends = (format_gap(round(end, 3), top, "+") for end in result.interval)
    low, high = (end.removesuffix(" points") for end in ends)
    return (
        f"{candidate} scores {format_score(result.candidate.score, top)} on "
        f"{result.candidate.episodes:,} episodes, and {baseline} "
        f"{format_score(result.baseline.score, top)}: {format_gap(result.difference, top, '+')} "
        f"(95% interval {low} to {high}). That is {'' if result.significant_exact else 'not '}a "
        f"significant gain, by the exact {'paired' if result.paired else 'unpaired'} test "
        f"({format_p(result.p_exact)}; the paper's Wald test gives {format_p(result.p_wald)})."
    )


def describe_differences(result: Comparison) -> list[str]:
    return [
        f"Their {change.setting} differs: {change.baseline:.200} against {change.candidate:.200}."
        for change in result.differences
    ]


def comparison_table(result: Comparison, name: str) -> Listing:
    top = result.top_score
    cells = {
        "Comparison": name,
        "Baseline": as_score(result.baseline.score, top),
        "Candidate": as_score(result.candidate.score, top),
        "Gain": as_gap(result.difference, top),
        "95% interval": as_range(result.interval, top),
        "Bounds": as_range(result.bounds, top),
        "Exact p": as_figure(result.p_exact),
        "Wald p": as_figure(result.p_wald),
    }
    caption = (
        f"The tests are one-sided at alpha = {result.alpha:g}, and not corrected for other "
        "comparisons. The bounds take every errored or missing episode at its worst and at its "
        f"best. {SCALE}"
    )
    return Listing("comparisons", caption, list(cells), [list(cells.values())])
