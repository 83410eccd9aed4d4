"""Whether a candidate beats a baseline, in a sentence and as a table."""

from collections.abc import Iterator

from probes.analysis.comparison import Comparison
from probes.analysis.conclusions import Conclusion
from probes.analysis.formatting import format_gap, format_p, format_score
from probes.report.conclusions import describe_unsure
from probes.report.document import SCALE, Listing, as_figure, as_gap, as_range, as_score
from probes.system.text import counted

GAIN_MEANINGS = {
    "flagged": "is not shown to be more than chance",
    "inconclusive": "may or may not be more than chance",
    "cleared": "is significant",
}


def gain_headline(baseline: float, score: float, top_score: int, conclusion: Conclusion) -> str:
    old, new = (format_score(each, top_score) for each in (baseline, score))
    if score <= baseline and conclusion == "flagged":
        return f"The score of {new} is no gain over the baseline's {old}."
    return f"The change from the baseline's {old} to {new} {GAIN_MEANINGS[conclusion]}."


def describe_gain(result: Comparison, candidate: str, baseline: str) -> str:
    """`candidate` and `baseline` are what the sentence calls the two policies."""
    top = result.top_score
    ends = (format_gap(round(end, 3), top, "+") for end in result.interval)
    low, high = (end.removesuffix(" points") for end in ends)
    scores = (
        f"{candidate} scores {format_score(result.candidate.score, top)} on "
        f"{counted(result.candidate.episodes, 'episode')}, and {baseline} "
        f"{format_score(result.baseline.score, top)}: {format_gap(result.difference, top, '+')} "
        f"(95% interval {low} to {high})."
    )
    tests = (
        f"the exact {'paired' if result.paired else 'unpaired'} test ({format_p(result.p_exact)}; "
        f"the paper's Wald test gives {format_p(result.p_wald)})"
    )
    if result.in_rounds:
        tests = f"the paired test that allows for stopping early ({format_p(result.p_exact)})"
    if seeds := result.seeds:
        counts = f"{len(seeds.baseline)} against {len(seeds.candidate)}"
        tests = f"the test over seeds ({counts}, {format_p(seeds.p)}) together with {tests}"
    if result.undecided and result.in_rounds and not (result.errors or result.missing):
        finding = f"That is inconclusive by {tests}: the run was stopped before it could decide."
    elif result.undecided:
        finding = "That is inconclusive: it depends on the episodes that have no sure outcome."
    elif result.significant:
        finding = f"That is a significant gain, by {tests}."
    else:
        finding = f"That is not shown to be a gain, by {tests}."
    return " ".join([scores, finding, *_describe_unsure(result)])


def _describe_unsure(result: Comparison) -> Iterator[str]:
    if result.unfinished:
        yield "A run is unfinished, and the p-values of a part of its plan are too small."
    low, high = (format_gap(end, result.top_score, "+") for end in result.bounds)
    bounds = f"the bounds of the gain are {low} and {high}."
    unsure = describe_unsure(result.errors, result.missing)
    unshared = result.baseline.missing + result.candidate.missing - result.missing
    if result.paired and unshared > 0:
        one_sided = f"{counted(unshared, 'episode is', 'episodes are')} on only one side"
        unsure = f"{unsure}, and {one_sided}" if unsure else one_sided
    if unsure:
        yield f"{unsure}. At their worst and their best, {bounds}"
    elif result.unfinished:
        yield f"With the episodes that it lacks at their worst and their best, {bounds}"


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
        "Wald p": as_figure(None if result.in_rounds else result.p_wald),
        "Over seeds p": as_figure(result.seeds.p if result.seeds else None),
    }
    caption = (
        f"The tests are one-sided at alpha = {result.alpha:g}, and not corrected for other "
        "comparisons. The bounds take every errored or missing episode at its worst and at its "
        f"best. {SCALE}"
    )
    return Listing("comparisons", caption, list(cells), [list(cells.values())])
