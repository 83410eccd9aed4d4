"""The judge commands' results as sentences, tables and a figure."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from probes.analysis.formatting import format_score, format_scored
from probes.envs import InputError
from probes.judges.ledger import JudgeRun
from probes.judges.rates import CorrectedRates
from probes.judges.scoring import Accuracy, JudgeScore, JudgeScores
from probes.judges.sets import SetSummary
from probes.report.document import (
    Cell,
    Listing,
    Part,
    Plot,
    as_figure,
    as_gap,
    as_notes,
    as_range,
    as_score,
)
from probes.report.figures import BLUE, ORANGE, one_panel
from probes.stats.scores import Scored
from probes.system.text import counted

_MAX_LISTED = 20


def set_parts(summary: SetSummary) -> Iterator[Part]:
    kinds = ", ".join(f"{count} {kind or 'relabelled'}" for kind, count in summary.kinds.items())
    yield (
        f"{counted(summary.items, 'item')} in {summary.path}: "
        f"{counted(summary.successes, 'success', 'successes')}, "
        f"{counted(summary.failures, 'failure')}{f' ({kinds})' if kinds else ''}, "
        f"{summary.unlabelled} "
        f"unlabelled. {summary.excluded} more are excluded, and {len(summary.skipped)} skipped."
    )
    yield from _list_items("Skipped", [(row.id, row.reason) for row in summary.skipped])
    yield from as_notes(summary.notes)


def run_parts(run: JudgeRun) -> Iterator[Part]:
    for judge in run.judges:
        yield f"{run.model}, {judge.approach}: {judge.judged} judged, {judge.pending} pending"
        yield from _list_items("Failed", [(row.item, row.error) for row in judge.failed])
    if run.spent is None or run.estimate is None:
        yield "No price is known, so spending is neither counted nor capped."
    elif run.spent or run.estimate[1]:
        amounts = (run.spent, *run.estimate)
        spent, low, high = (f"${usd:,.2f}" if usd >= 1 else f"${usd:.2g}" for usd in amounts)
        yield f"Spent so far: {spent}. This command's estimate: {low} to {high}."


def rate_parts(result: CorrectedRates) -> Iterator[Part]:
    def percent(rate: Scored) -> str:
        return format_scored(rate.score, rate.interval, 1)

    for rate in result.rates:
        yield (
            f"{rate.dataset}, judged by {rate.model} ({rate.approach}) on "
            f"{counted(rate.items, 'episode')}, "
            f"{rate.labelled} of them labelled"
        )
        yield f"  Corrected success rate: {percent(rate.corrected)}"
        if rate.skipped:
            low, high = (format_score(bound, 1) for bound in rate.bounds)
            yield f"  Including the {rate.skipped} skipped or excluded episodes: {low} to {high}"
        yield f"  From the labels alone: {percent(rate.labels_alone)}"
        yield f"  The judge's own rate, which is biased: {percent(rate.raw)}"
    yield from as_notes(result.notes)


def judge_parts(name: str, scores: JudgeScores) -> list[Part]:
    """`name` is that of the labelled set or the file of verdicts."""
    parts: list[Part] = [_accuracy_table(name, scores)]
    if (errors := _error_table(name, scores.judges)).rows:
        parts.append(errors)
    if pair := scores.comparison:
        parts.append(
            f"{pair.second} minus {pair.first}, on the {counted(pair.items, 'item')} that both "
            "judged: "
            f"{as_gap(pair.difference, 1)} points (95% interval {as_range(pair.interval, 1)}), "
            f"two-sided p = {pair.p:.2g}."
        )
    if any(judge.cost is not None for judge in scores.judges):
        caption = f"Accuracy against cost on {name}."
        parts.append(Plot("judges", caption, partial(plot_judges, scores)))
    return parts


def plot_judges(scores: JudgeScores, path: Path) -> None:
    priced = [(judge, 1000 * judge.cost) for judge in scores.judges if judge.cost is not None]
    if not priced:
        raise InputError("No judge has a known cost, so there is nothing to draw. Give --prices.")
    left_out = len(scores.judges) - len(priced)
    notes = [f"Not drawn: {counted(left_out, 'judge')} with no known cost."] if left_out else []
    with one_panel(path, [*notes, *scores.notes]) as axes:
        for judge, cost in priced:
            assert judge.accuracy is not None, "a judge with a cost has verdicts"
            accuracy, interval = 100 * judge.accuracy, 100 * np.array(judge.interval)
            colour, marker = (BLUE, "o") if judge.approach == "keyframes" else (ORANGE, "s")
            axes.plot([cost, cost], interval, color=colour, linewidth=1)
            axes.plot(cost, accuracy, marker, color=colour, label=_escaped(judge.approach))
            name = _escaped((judge.label or judge.model).rpartition("/")[2])
            axes.annotate(name, (cost, accuracy), (4, 3), textcoords="offset points", fontsize=7)
        for baseline, style in zip(scores.baselines, ("--", ":"), strict=True):
            if baseline.accuracy is not None:
                label = f"{baseline.model} (blind)"
                axes.axhline(100 * baseline.accuracy, color="grey", linestyle=style, label=label)
        axes.margins(x=0.2)
        if all(cost > 0 for _, cost in priced):
            axes.set_xscale("log")
        else:
            axes.set_xlim(left=-0.05 * axes.get_xlim()[1])
        axes.set(xlabel="US dollars for 1,000 episodes", ylabel="Accuracy (%), with 95% interval")


def _accuracy_table(name: str, scores: JudgeScores) -> Listing:
    def accuracy(score: Accuracy) -> tuple[Cell, ...]:
        return score.items, as_score(score.accuracy, 1), as_range(score.interval, 1)

    rows: list[Sequence[Cell]] = [
        (
            f"{judge.model} ({judge.approach})",
            *accuracy(judge),
            as_score(judge.false_success.rate, 1),
            as_score(judge.false_failure.rate, 1),
            as_figure(judge.cost),
            judge.abstentions,
            as_score(judge.calibration.error, 1) if judge.calibration else None,
        )
        for judge in scores.judges
    ]
    rows += [(f"{b.model} (blind)", *accuracy(b), *[None] * 5) for b in scores.baselines]
    headings = ["Judge", "Items", "Accuracy", "95% interval", "False success", "False failure"]
    headings += ["US dollars an item", "Abstained", "Calibration error"]
    caption = (
        f"Judges of {name}, in percent. Accuracy and cost are averaged over data sets. An "
        "abstention counts as wrong."
    )
    return Listing("judges", caption, headings, rows, scores.notes)


def _error_table(name: str, judges: Sequence[JudgeScore]) -> Listing:
    rows = [
        (
            f"{judge.model} ({judge.approach})",
            f"{row.kind}, called a {called}",
            row.items,
            as_score(row.rate, 1),
            as_range(row.interval, 1),
        )
        for judge in judges
        for errors, called in ((judge.false_success, "success"), (judge.false_failure, "failure"))
        for row in errors.kinds
    ]
    headings = ["Judge", "Error", "Items", "Rate", "95% interval"]
    return Listing("judge_errors", f"Errors on {name} by kind of item, in percent.", headings, rows)


def _list_items(verb: str, rows: Sequence[tuple[str, str]]) -> Iterator[str]:
    """List (item, reason) pairs with the rarest reasons first, so that common ones hide none."""
    counts = Counter(reason for _, reason in rows)
    for name, reason in sorted(rows, key=lambda row: counts[row[1]])[:_MAX_LISTED]:
        yield f"{verb} {name}: {reason}"
    if len(rows) > _MAX_LISTED:
        yield f"... and {len(rows) - _MAX_LISTED} more, which --json names"


def _escaped(text: str) -> str:
    """matplotlib would read the text between two dollar signs as a formula."""
    return text.replace("$", r"\$")
