"""What a policy loses under altered conditions, in sentences, as a table and as a forest plot."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from probes.analysis.formatting import format_gap, format_score, format_upper_bound
from probes.analysis.overfitting import ROBUSTNESS, ConditionDrop, Overfitting
from probes.report.conclusions import CONCLUSIONS, describe_doubt
from probes.report.document import SCALE, Listing, Part, Plot, as_figure, as_gap, as_range, as_score
from probes.report.figures import BLUE, RED, display_scale, one_panel
from probes.system.text import as_aside, counted

_COLOURS = {"flagged": RED, "cleared": BLUE}
_DECIMALS = 2  # As the paper prints its drops.


def describe_drop(row: ConditionDrop, result: Overfitting, policy: str, meaning: str | None) -> str:
    """`meaning` is the condition's description, if it is known."""
    top_score = result.top_score
    episodes = counted(row.episodes[1], f"{row.condition} episode") + as_aside(meaning)
    official, altered = (format_score(score, top_score) for score in (row.official, row.altered))
    text = f"On {episodes}, {policy} goes from {official} to {altered}."
    if row.conclusion == "not_tested":
        least = format_score(2 * result.tolerance / 100 * top_score, top_score)
        return f"{text} Below {least}, which is twice the tolerance, it has too little to lose."
    if not row.significant:
        most = format_upper_bound(row.upper_bound, top_score)
        tolerance = format_gap(result.tolerance / 100 * top_score, top_score)
        if row.conclusion == "cleared":
            bound = "just" if most == tolerance else f"at most {most}, which is"
            text += f" Any drop is {bound} below the tolerance of {tolerance}."
        else:
            text += f" No drop is shown, but the results allow one of up to {most}."
            repeats = row.layouts != row.episodes
            if row.errors or row.missing or row.need or repeats or row.upper_bound < top_score:
                text += describe_doubt(row.errors, row.missing, row.need, repeats)
    else:
        text += f" The drop of {format_gap(row.drop, top_score)} is significant."
        if row.tests == ROBUSTNESS:
            text += " That is a lack of robustness to a change outside the training distribution."
        elif row.tests:
            text += f" That is {row.tests} overfitting."
        else:
            text += " That is overfitting only if the change is within the training distribution."
    if whole := row.complete:
        text += (
            f" Complete chains go from {format_score(whole.official, 1)} to "
            f"{format_score(whole.altered, 1)}, a drop of {format_gap(whole.drop, 1)} "
            f"(95% interval {as_range(whole.interval, 1)})."
        )
    return text


def drop_parts(result: Overfitting, policy: str, runs: Sequence[str] = ()) -> list[Part]:
    top, subject = result.top_score, " on ".join(filter(None, (policy, result.benchmark)))
    rows = [
        (
            row.condition + " (paired)" * row.paired,
            " and ".join(map(str, row.episodes)),
            as_score(row.official, top),
            as_score(row.altered, top),
            as_gap(row.drop, top, _DECIMALS),
            as_range(row.interval, top, _DECIMALS),
            as_range(row.clustered_interval, top, _DECIMALS),
            as_gap(row.upper_bound, top, _DECIMALS),
            as_figure(row.p_adjusted),
        )
        for row in result.conditions
    ]
    headings = ["Condition", "Episodes", _baseline_of(result), "Altered", "Drop", "95% interval"]
    headings += ["By layout", "At most", "Corrected p"]
    caption = (
        f"Drops of {subject}. The tests are two-sided, with Holm's correction at alpha = "
        f"{result.alpha:g}. The intervals follow the paper's method, and are uncorrected. "
        '"At most" is the one-sided upper bound that is held to the tolerance, with errored and '
        f"missing episodes and tasks at their worst. {SCALE}"
    )
    return [
        Plot("drops", f"What {subject} loses.", partial(plot_drops, result), runs),
        Listing("drops", caption, headings, rows, result.notes),
    ]


def plot_drops(result: Overfitting, path: Path) -> None:
    rows, scale = result.conditions, display_scale(result.top_score)
    with one_panel(path, result.notes, height=1.9 + 0.5 * max(2, len(rows))) as axes:
        axes.axvline(0, color="grey", linewidth=0.8)
        tolerance = scale * result.tolerance / 100 * result.top_score
        axes.axvline(tolerance, color="black", linestyle="--", linewidth=1, label="Tolerance")
        for height, row in enumerate(rows):
            colour, label = _COLOURS.get(row.conclusion, "grey"), CONCLUSIONS[row.conclusion]
            if wider := row.clustered_interval:
                low, high = scale * np.array(wider)
                axes.hlines(height + 0.15, low, high, "grey", label="95% interval by layout")
            low, high = scale * np.array(row.interval)
            axes.hlines(height, low, high, "black", label="95% interval")
            axes.plot(scale * row.drop, height, "o", color=colour, label=label)
        names = [f"{row.condition:.40}\n({row.tests or 'unknown'})" for row in rows]
        axes.set_yticks(range(len(rows)), names, parse_math=False)
        axes.set_ylim(len(rows) - 0.5, -0.5)
        unit = " (points)" if scale == 100 else ""
        axes.set_xlabel(f"{_baseline_of(result)} minus altered{unit}")


def _baseline_of(result: Overfitting) -> str:
    return "Unperturbed" if result.conditions[0].tests == ROBUSTNESS else "Official"
