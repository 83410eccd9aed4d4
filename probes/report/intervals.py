"""The figure of several values with their intervals, beside the line that they are held to."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from probes.records.summary import summarize_table
from probes.records.table import Table
from probes.report.figures import BLUE, GREY, RED, display_scale, one_panel

_STYLES = {"Flagged": (RED, "D"), "Cleared": (BLUE, "s")}  # Shapes too, for grey print.


@dataclass(frozen=True)
class Estimate:
    """A mean score or a gap between two. `kind` is its entry in the legend."""

    label: str
    value: float
    interval: tuple[float, float] | None
    kind: str | None = None


def estimate_of(table: Table, label: str, kind: str | None = None) -> Estimate:
    """The score of a table that has outcomes."""
    summary = summarize_table(table)
    assert summary.score is not None
    return Estimate(label, summary.score, summary.interval, kind)


def plot_estimates(
    rows: Sequence[Estimate],
    top_score: int,
    axis: str,
    lines: Sequence[tuple[float, str]],
    path: Path,
) -> None:
    """Each of `lines` is a value with its name."""
    scale = display_scale(top_score)
    with one_panel(path, height=1.5 + 0.42 * max(2, len(rows))) as axes:
        for (value, name), style in zip(lines, ["--", ":", "-."] * len(lines), strict=False):
            axes.axvline(scale * value, color="black", linestyle=style, linewidth=1, label=name)
        for height, row in enumerate(rows):
            colour, marker = _STYLES.get(row.kind or "", (GREY, "o"))
            if row.interval:
                low, high = (scale * bound for bound in row.interval)
                axes.hlines(height, low, high, "black", label="95% interval")
            axes.plot(scale * row.value, height, marker, color=colour, label=row.kind, zorder=3)
            axes.annotate(
                f"{scale * row.value:z.{1 if top_score == 1 else 2}f}",
                (scale * row.value, height),
                (0, 7),
                textcoords="offset points",
                ha="center",
                fontsize="small",
                bbox={"facecolor": "white", "linewidth": 0, "pad": 0.5},
            )
        labels = [textwrap.fill(row.label.replace("_", " "), 20, max_lines=3) for row in rows]
        axes.set_yticks(range(len(rows)), labels, parse_math=False)
        axes.set_ylim(len(rows) - 0.5, -0.7)
        axes.update_datalim([(0, 0)])
        axes.autoscale_view(scaley=False)
        axes.set_xlabel(axis)
