"""Findings as figures, in the format that the file's name asks for."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from probes.envs import InputError
from probes.stats.intervals import score_interval
from probes.system.files import replacing

# Okabe and Ito's, which stay apart for colour-blind readers.
_BLUE, _ORANGE, _GREEN, _RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"


def plot_cutoffs(
    path: Path,
    design: Mapping[str, Any],
    rows: Sequence[Mapping[str, Any]],
    claim: tuple[float, float] | None = None,
) -> None:
    """`claim` is a baseline and the gain over it."""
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
        if claim:
            x, y = scale * np.array(claim)
            axes.plot(x, y, "k*", markersize=13, clip_on=False, label="This gain")
            axes.set_ylim(min(0, 1.2 * y), max(height, 1.2 * y))
        axes.set_ylabel("Gain (points)" if top == 1 else "Gain")
        title = (
            f"{design['assumed']}\nThe paper's Wald test, one-sided, alpha = {design['alpha']:g}"
        )
        axes.set_title(title, fontsize="medium", parse_math=False)


def plot_selection(path: Path, selection: Mapping[str, Any]) -> None:
    runs, scale = selection["checkpoints"], 100 if selection["top_score"] == 1 else 1
    stepped = all(run["step"] is not None for run in runs)
    x = np.array([run["step"] if stepped else number for number, run in enumerate(runs, 1)])
    scores, intervals = (
        scale * np.array([run[key] for run in runs]) for key in ("score", "interval")
    )
    best = len(runs) - 1 - runs[::-1].index(selection["best"])
    with _axes(path, selection["notes"]) as axes:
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


def plot_drops(path: Path, found: Mapping[str, Any]) -> None:
    """A forest plot."""
    rows, scale = found["conditions"], 100 if found["top_score"] == 1 else 1
    with _axes(path, found["notes"]) as axes:
        axes.axvline(0, color="grey", linewidth=0.8)
        for height, row in enumerate(rows):
            colour, label = (_RED, "Flagged") if row["significant"] else (_BLUE, "Not flagged")
            if wider := row["clustered_interval"]:
                low, high = scale * np.array(wider)
                axes.hlines(height + 0.15, low, high, "grey", label="95% interval by layout")
            low, high = scale * np.array(row["interval"])
            axes.hlines(height, low, high, "black", label="95% interval")
            axes.plot(scale * row["drop"], height, "o", color=colour, label=label)
        names = [f"{row['condition']:.40}\n({row['tests'] or 'unknown'})" for row in rows]
        axes.set_yticks(range(len(rows)), names, parse_math=False)
        axes.set_ylim(len(rows) - 0.5, -0.5)
        axes.set_xlabel("Official minus altered" + (" (points)" if scale == 100 else ""))


def plot_proximity(path: Path, found: Mapping[str, Any]) -> None:
    """A column for each measure: how the distances are spread, and below that success by them."""
    names = [name for name in ("pose", "image") if found[name]]
    scored = [start for start in found["starts"] if start["score"] is not None]
    with _panels(path, 2 if scored else 1, len(names), found["notes"]) as panels:
        for name, column in zip(names, panels.T, strict=True):
            for key, colour, label in (
                ("distance", _BLUE, "To the nearest demo"),
                ("independent", _ORANGE, "To the nearest independent draw"),
            ):
                distances = [start[name][key] for start in found["starts"]]
                column[0].ecdf(distances, color=colour, label=label)
            column[0].set_xlim(left=0)
            column[0].set_xlabel(f"Distance by {name} ({found[name]['unit']})")
            if scored:
                points = np.array([(start[name]["distance"], start["score"]) for start in scored])
                _plot_success(column[1], points, found["top_score"])
                column[1].set_xlabel("Distance to the nearest demo")
                column[1].locator_params(axis="x", nbins=4)
        panels[0, 0].set_ylabel("Share of test starts within")


def _plot_success(axes: Axes, points: npt.NDArray[np.float64], top: int) -> None:
    scale = 100 if top == 1 else 1
    axes.plot(*(points * (1, scale)).T, "|", color=_GREEN, alpha=0.5, label="A test start's score")
    for part in np.array_split(points[points[:, 0].argsort()], min(4, len(points))):
        distance, score = part.mean(axis=0)
        low, high = score_interval(part[:, 1].sum(), len(part), top)
        axes.vlines(distance, scale * low, scale * high, color="black", linewidth=0.8)
        axes.plot(distance, scale * score, "ko", label="Mean of each quarter, 95% interval")
    axes.set_ylabel("Success (%)" if top == 1 else "Score")


def plot_judges(path: Path, found: Mapping[str, Any]) -> None:
    priced = [judge for judge in found["judges"] if judge["cost"] is not None]
    if not priced:
        raise InputError("No judge has a known cost, so there is nothing to draw. Give --prices.")
    left_out = len(found["judges"]) - len(priced)
    notes = [f"{left_out} judges have no known cost, and are not drawn."] * bool(left_out)
    with _axes(path, [*notes, *found["notes"]]) as axes:
        for judge in priced:
            cost, accuracy = 1000 * judge["cost"], 100 * judge["accuracy"]
            colour, marker = (_BLUE, "o") if judge["approach"] == "keyframes" else (_ORANGE, "s")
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


@contextmanager
def _axes(path: Path, notes: Sequence[str] = ()) -> Iterator[Axes]:
    with _panels(path, 1, 1, notes) as panels:
        yield panels[0, 0]


@contextmanager
def _panels(path: Path, rows: int, columns: int, notes: Sequence[str]) -> Iterator[Any]:
    """Without pyplot, which keeps global state and looks for a display. Notes go on top."""
    figure = Figure(figsize=(7, 2.4 + 1.8 * rows), dpi=150, layout="constrained")
    panels = figure.subplots(rows, columns, squeeze=False)
    yield panels
    labelled: dict[str, Any] = {}
    for axes in panels.flat:
        axes.spines[["top", "right"]].set_visible(False)
        handles, labels = axes.get_legend_handles_labels()
        labelled.update(zip(labels, handles, strict=True))
    figure.legend(
        labelled.values(),
        labelled,
        loc="outside lower center",
        ncols=2 if columns > 1 else 4 if len(labelled) < 5 else 3,
        frameon=False,
        fontsize="small",
    )
    if notes:
        lines = [line for note in notes for line in textwrap.wrap(note, 125)]
        figure.suptitle("\n".join(lines), fontsize="x-small", parse_math=False)
    with replacing(path) as stream:
        figure.savefig(stream, format=path.suffix[1:].lower())
