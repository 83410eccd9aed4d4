"""Labelled sets and their judges, as people read them."""

from collections import Counter
from collections.abc import Sequence

from probes.analysis.printed import format_scored
from probes.cli.console import Data, say, say_notes, score_cells, show_table

_MOST_NAMED = 20


def show_set(built: Data) -> None:
    kinds = ", ".join(f"{count} {kind or 'relabelled'}" for kind, count in built["kinds"].items())
    say(
        f"{built['items']} items in {built['path']}: {built['successes']} successes, "
        f"{built['failures']} failures{f' ({kinds})' if kinds else ''}, {built['unlabelled']} "
        f"unlabelled. {built['excluded']} more are excluded, and {len(built['skipped'])} skipped."
    )
    _say_some([(row["id"], row["reason"]) for row in built["skipped"]], "Skipped")
    say_notes(built)


def show_judging(found: Data) -> None:
    for judge in found["judges"]:
        counts = f"{judge['judged']} judged, {judge['pending']} pending"
        say(f"{found['model']}, {judge['approach']}: {counts}")
        _say_some([(row["item"], row["error"]) for row in judge["failed"]], "Failed")
    if found["spent"] is None:
        say("No price is known, so spending is neither counted nor capped.")
    elif found["spent"] or found["estimate"][1]:
        low, high = map(_dollars, found["estimate"])
        say(f"Spent so far: {_dollars(found['spent'])}. This command's estimate: {low} to {high}.")


def show_scores(found: Data) -> None:
    rows: list[Sequence[object]] = [
        (
            f"{judge['model']} ({judge['approach']})",
            judge["items"],
            *_cells(judge["accuracy"], judge["interval"]),
            judge["abstentions"],
            _percent(judge["false_success"]["rate"]),
            _percent(judge["false_failure"]["rate"]),
            _percent(judge["calibration"] and judge["calibration"]["error"]),
            _dollars(judge["cost"]),
        )
        for judge in found["judges"]
    ]
    rows += [
        (f"{b['model']} (blind)", b["items"], *_cells(b["accuracy"], b["interval"]), *[""] * 5)
        for b in found["baselines"]
    ]
    headings = ["Judge", "Items", "Accuracy", "95% interval", "Abstained", "False success"]
    show_table([*headings, "False failure", "Calibration error", "Cost an item"], rows)
    kinds = [
        (
            f"{judge['model']} ({judge['approach']})",
            f"{row['kind']}, called {called}",
            row["items"],
            *_cells(row["rate"], row["interval"]),
        )
        for judge in found["judges"]
        for key, called in (("false_success", "a success"), ("false_failure", "a failure"))
        for row in judge[key]["kinds"]
    ]
    if kinds:
        show_table(["Judge", "Error", "Items", "Rate", "95% interval"], kinds)
    if pair := found["comparison"]:
        gap, low, high = (f"{100 * value:.1f}" for value in (pair["difference"], *pair["interval"]))
        say(
            f"{pair['second']} minus {pair['first']}, on the {pair['items']} items that both "
            f"judged: {gap} points (95% interval {low} to {high}), two-sided p = {pair['p']:.2g}."
        )
    say("Accuracy and cost are averaged over data sets. An abstention counts as wrong.")
    say_notes(found)


def show_rates(found: Data) -> None:
    for row in found["rates"]:
        say(
            f"{row['dataset']}, by {row['model']} ({row['approach']}) on {row['items']} episodes, "
            f"{row['labelled']} of them labelled"
        )
        say(f"  Corrected success rate: {format_scored(row['corrected'], 1)}")
        if row["skipped"]:
            low, high = map(_percent, row["bounds"])
            say(f"  With the {row['skipped']} episodes that were skipped: {low} to {high}")
        say(f"  From the labels alone: {format_scored(row['labels_alone'], 1)}")
        say(f"  The judge's own rate, which is biased: {format_scored(row['raw'], 1)}")
    say_notes(found)


def _say_some(rows: Sequence[tuple[str, str]], verb: str) -> None:
    """The rarest reasons first, so that a thousand alike cannot hide one that matters."""
    counts = Counter(reason for _, reason in rows)
    for name, reason in sorted(rows, key=lambda row: counts[row[1]])[:_MOST_NAMED]:
        say(f"{verb} {name}: {reason}")
    if len(rows) > _MOST_NAMED:
        say(f"... and {len(rows) - _MOST_NAMED} more, which --json names")


def _cells(rate: float | None, interval: Sequence[float] | None) -> tuple[str, str]:
    return score_cells({"score": rate, "interval": interval}, 1)


def _percent(rate: float | None) -> str:
    return "-" if rate is None else f"{100 * rate:.1f}%"


def _dollars(amount: float | None) -> str:
    return "-" if amount is None else f"${amount:,.2f}" if amount >= 1 else f"${amount:.2g}"
