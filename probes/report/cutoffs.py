"""The figure of which gains two published scores can and cannot prove."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from probes.analysis.cutoffs import Cutoffs, Design, cutoffs_at
from probes.report.figures import GREEN, ORANGE, RED, one_panel, wrapped

_PLOTTED_BASELINES = 400


def plot_gain(design: Design, baseline: float, gain: float, path: Path) -> None:
    """Mark one gain among the cutoffs of evenly spaced baselines."""
    totals = np.unique(np.linspace(0, design.shape.top_total, _PLOTTED_BASELINES).round())
    rows = [cutoffs_at(design, int(total)) for total in totals]
    plot_cutoffs(design, rows, (baseline, gain), path)


def plot_cutoffs(
    design: Design, rows: Sequence[Cutoffs], claim: tuple[float, float] | None, path: Path
) -> None:
    """`claim` is a baseline and the gain over it."""
    top = design.top_score
    scale, unit = (100, " (%)") if top == 1 else (1, "")
    baseline, necessary, sufficient, exact = (
        scale * np.array([vars(row)[key] for row in rows], float)
        for key in ("baseline", "necessary_gap", "sufficient_gap", "exact_sufficient_gap")
    )
    room = scale * top - baseline
    height = 1.5 * np.nanmax([*sufficient, *exact, room[-2]])
    # Where there is no cutoff, the band below it reaches the top score.
    necessary, sufficient = (
        np.where(np.isnan(gaps), room, gaps) for gaps in (necessary, sufficient)
    )
    with one_panel(path) as axes:
        for low, high, colour, label in (
            (sufficient, room, GREEN, "Significant"),
            (necessary, sufficient, ORANGE, "Depends on the episodes"),
            (0, necessary, RED, "Not significant"),
        ):
            axes.fill_between(
                baseline, low, high, color=colour, alpha=0.4, linewidth=0, label=label
            )
        if not np.isnan(exact).all():
            axes.plot(
                baseline,
                exact,
                color="black",
                linewidth=0.8,
                label="Exact test: always significant",
            )
        axes.set(xlim=(0, scale * top), ylim=(0, height), xlabel=f"Baseline{unit}")
        if claim:
            x, y = scale * np.array(claim)
            axes.plot(x, y, "k*", markersize=13, clip_on=False, label="This gain")
            axes.set_ylim(min(0, 1.2 * y), max(height, 1.2 * y))
        axes.set_ylabel("Gain (points)" if top == 1 else "Gain")
        test = f"The paper's Wald test, one-sided, alpha = {design.alpha:g}"
        axes.set_title(wrapped([design.assumed, test], 100), fontsize="small", parse_math=False)
