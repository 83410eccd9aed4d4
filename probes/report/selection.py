"""The figure of a training's scores, with the final, best and cross-fitted ones marked."""

from pathlib import Path

import numpy as np

from probes.analysis.selection import Selection
from probes.report.figures import BLUE, GREEN, ORANGE, display_scale, one_panel, score_axis


def plot_selection(selection: Selection, path: Path) -> None:
    runs, scale = selection.checkpoints, display_scale(selection.top_score)
    stepped = all(run.step is not None for run in runs)
    x = np.array([run.step if stepped else number for number, run in enumerate(runs, 1)])
    scores, intervals = (
        scale * np.array([vars(run)[key] for run in runs]) for key in ("score", "interval")
    )
    best = len(runs) - 1 - runs[::-1].index(selection.best)
    with one_panel(path, selection.notes) as axes:
        axes.fill_between(
            x, *intervals.T, color=BLUE, alpha=0.15, linewidth=0, label="95% interval"
        )
        axes.plot(x, scores, ".-", color=BLUE)
        axes.plot(x[-1], scores[-1], "s", color=BLUE, markersize=9, label="Final")
        axes.plot(x[best], scores[best], "*", color=ORANGE, markersize=13, label="Best")
        axes.axhline(
            scale * selection.cross_fitted.score,
            color=GREEN,
            linestyle="--",
            label="Cross-fitted",
        )
        axes.locator_params(axis="x", integer=True)
        axes.set_xlabel("Step" if stepped else "Checkpoint")
        axes.set_ylabel(score_axis(selection.top_score))
