"""Findings as figures, in the format that the file's name asks for."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from probes.files import replacing

# Okabe and Ito's, which stay apart for colour-blind readers.
_BLUE, _ORANGE, _GREEN, _RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"


def plot_cutoffs(path: Path, design: Mapping[str, Any], rows: Sequence[Mapping[str, Any]]) -> None:
    top = design["top_score"]
    scale, unit = (100, " (%)") if top == 1 else (1, "")
    baseline, necessary, sufficient, exact = (
        scale * np.array([row[key] for row in rows], float)
        for key in ("baseline", "necessary_gap", "sufficient_gap", "exact_sufficient_gap")
    )
    room = scale * top - baseline
    height = 1.5 * np.nanmax([*sufficient, *exact, room[-2]])
    # Where there is no cutoff, the band below it reaches the top score.
    necessary, sufficient = (
        np.where(np.isnan(gaps), room, gaps) for gaps in (necessary, sufficient)
    )
    with _axes(path) as axes:
        for low, high, colour, label in (
            (sufficient, room, _GREEN, "Significant"),
            (necessary, sufficient, _ORANGE, "Depends on the episodes"),
            (0, necessary, _RED, "Not significant"),
        ):
            axes.fill_between(
                baseline, low, high, color=colour, alpha=0.4, linewidth=0, label=label
            )
        if not np.isnan(exact).all():
            axes.plot(baseline, exact, color="black", linewidth=0.8, label="Exact test is certain")
        axes.set(xlim=(0, scale * top), ylim=(0, height), xlabel=f"Baseline{unit}")
        axes.set_ylabel("Gain (points)" if top == 1 else "Gain")
        title = (
            f"{design['assumed']}\nThe paper's Wald test, one-sided, alpha = {design['alpha']:g}"
        )
        axes.set_title(title, fontsize="medium")


def plot_selection(path: Path, selection: Mapping[str, Any]) -> None:
    runs, scale = selection["checkpoints"], 100 if selection["top_score"] == 1 else 1
    stepped = all(run["step"] is not None for run in runs)
    x = np.array([run["step"] if stepped else number for number, run in enumerate(runs, 1)])
    scores, intervals = (
        scale * np.array([run[key] for run in runs]) for key in ("score", "interval")
    )
    best = len(runs) - 1 - runs[::-1].index(selection["best"])
    with _axes(path) as axes:
        axes.fill_between(
            x, *intervals.T, color=_BLUE, alpha=0.15, linewidth=0, label="95% interval"
        )
        axes.plot(x, scores, ".-", color=_BLUE)
        axes.plot(x[-1], scores[-1], "s", color=_BLUE, markersize=9, label="Final")
        axes.plot(x[best], scores[best], "*", color=_ORANGE, markersize=13, label="Best")
        axes.axhline(
            scale * selection["cross_fitted"]["score"],
            color=_GREEN,
            linestyle="--",
            label="Cross-fitted",
        )
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set_xlabel("Step" if stepped else "Checkpoint")
        axes.set_ylabel("Success (%)" if scale == 100 else "Score")


@contextmanager
def _axes(path: Path) -> Iterator[Axes]:
    """Without pyplot, which keeps global state and looks for a display."""
    figure = Figure(figsize=(7, 4.2), dpi=150, layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    yield axes
    figure.legend(loc="outside lower center", ncols=4, frameon=False, fontsize="small")
    with replacing(path) as stream:
        figure.savefig(stream, format=path.suffix[1:].lower())
