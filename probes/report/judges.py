"""How often judges are right and what they cost, in sentences, tables and a figure."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from probes.envs import InputError
from probes.report.document import Cell, Listing, Part, Plot, as_figure, as_gap, as_range, as_score
from probes.report.figures import BLUE, ORANGE, one_panel

_MOST_NAMED = 20


def judge_parts(name: str, found: Mapping[str, Any]) -> list[Part]:
    rows: list[Sequence[Cell]] = [
        (
            f"{judge['model']} ({judge['approach']})",
            *_accuracy(judge),
            judge["abstentions"],
            *(as_score(judge[key]["rate"], 1) for key in ("false_success", "false_failure")),
            as_score(judge["calibration"] and judge["calibration"]["error"], 1),
            as_figure(judge["cost"]),
        )
        for judge in found["judges"]
    ]
    rows += [(f"{b['model']} (blind)", *_accuracy(b), *[None] * 5) for b in found["baselines"]]
    headings = ["Judge", "Items", "Accuracy", "95% interval", "Abstained", "False success"]
    headings += ["False failure", "Calibration error", "US dollars an item"]
    caption = (
        f"Judges of {name}, in percent. Accuracy and cost are averaged over data sets. An "
        "abstention counts as wrong."
    )
    parts: list[Part] = [Listing("judges", caption, headings, rows, found["notes"])]
    errors = [
        (
            f"{judge['model']} ({judge['approach']})",
            f"{row['kind']}, called {called}",
            row["items"],
            as_score(row["rate"], 1),
            as_range(row["interval"], 1),
        )
        for judge in found["judges"]
        for key, called in (("false_success", "a success"), ("false_failure", "a failure"))
        for row in judge[key]["kinds"]
    ]
    if errors:
        headings = ["Judge", "Error", "Items", "Rate", "95% interval"]
        parts.append(Listing("judges", "Errors by kind of item, in percent.", headings, errors))
    if pair := found["comparison"]:
        parts.append(
            f"{pair['second']} minus {pair['first']}, on the {pair['items']} items that both "
            f"judged: {as_gap(pair['difference'], 1)} points (95% interval "
            f"{as_range(pair['interval'], 1)}), two-sided p = {pair['p']:.2g}."
        )
    if any(judge["cost"] is not None for judge in found["judges"]):
        parts.append(
            Plot("judges", f"Accuracy against cost on {name}.", partial(plot_judges, found))
        )
    return parts


def name_some(rows: Sequence[tuple[str, str]], verb: str) -> Iterator[str]:
    """Items with a reason each. The rarest reasons come first, so that none of them is hidden."""
    counts = Counter(reason for _, reason in rows)
    for name, reason in sorted(rows, key=lambda row: counts[row[1]])[:_MOST_NAMED]:
        yield f"{verb} {name}: {reason}"
    if len(rows) > _MOST_NAMED:
        yield f"... and {len(rows) - _MOST_NAMED} more, which --json names"


def _accuracy(judge: Mapping[str, Any]) -> tuple[Cell, ...]:
    return judge["items"], as_score(judge["accuracy"], 1), as_range(judge["interval"], 1)


def plot_judges(found: Mapping[str, Any], path: Path) -> None:
    priced = [judge for judge in found["judges"] if judge["cost"] is not None]
    if not priced:
        raise InputError("No judge has a known cost, so there is nothing to draw. Give --prices.")
    left_out = len(found["judges"]) - len(priced)
    notes = [f"{left_out} judges have no known cost, and are not drawn."] * bool(left_out)
    with one_panel(path, [*notes, *found["notes"]]) as axes:
        for judge in priced:
            cost, accuracy = 1000 * judge["cost"], 100 * judge["accuracy"]
            colour, marker = (BLUE, "o") if judge["approach"] == "keyframes" else (ORANGE, "s")
            axes.plot([cost] * 2, 100 * np.array(judge["interval"]), color=colour, linewidth=1)
            axes.plot(cost, accuracy, marker, color=colour, label=_plain(judge["approach"]))
            name = _plain((judge["label"] or judge["model"]).rpartition("/")[2])
            axes.annotate(name, (cost, accuracy), (4, 3), textcoords="offset points", fontsize=7)
        for baseline, style in zip(found["baselines"], ("--", ":"), strict=True):
            if baseline["accuracy"] is not None:
                label = f"{baseline['model']} (blind)"
                axes.axhline(100 * baseline["accuracy"], color="grey", linestyle=style, label=label)
        axes.margins(x=0.2)
        if min(judge["cost"] for judge in priced) > 0:
            axes.set_xscale("log")
        else:
            axes.set_xlim(left=-0.05 * axes.get_xlim()[1])
        axes.set(xlabel="US dollars for 1,000 episodes", ylabel="Accuracy (%), with 95% interval")


def _plain(text: str) -> str:
    """Between two dollar signs, matplotlib would read a formula."""
    return text.replace("$", r"\$")
