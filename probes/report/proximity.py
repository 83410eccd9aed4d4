"""How near demos start to the test, in a sentence, as tables and as a figure."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import numpy.typing as npt

from probes.analysis.proximity import MeanNearest, Proximity
from probes.report.document import Cell, Listing, Part, Plot, as_figure
from probes.report.figures import BLUE, GREEN, ORANGE, display_scale, panel_grid, score_axis
from probes.stats.intervals import score_interval
from probes.stats.permutation import is_within

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DISTANCE_HEADINGS = ("To a demo", "To an independent draw", "Ratio")


def describe_nearness(result: Proximity, demos: str, alpha: float) -> str:
    subject = f"The {sum(task.demos for task in result.tasks):,} {demos}"
    if result.p is None:
        return f"{subject} are not tested for nearness to the test starts."
    tested = {name: measure for name, measure in result.measures.items() if measure.tested}
    measures = "; ".join(
        f"by {name} {measure.distance:.3g} against {measure.independent:.3g} ({measure.unit}, "
        f"corrected p = {result.corrected_p(measure):.2g})"
        for name, measure in tested.items()
    )
    copies = max(measure.copies or 0 for measure in tested.values())
    return (
        f"{subject} {'start' if is_within(result.p, alpha) else 'are not shown to start'} nearer "
        f"to the test starts than independent draws do, at alpha = {alpha:g}: {measures}."
        + f" They hold exact copies of {copies:,} of the {len(result.starts):,} test starts."
        * bool(copies)
    )


def proximity_parts(result: Proximity, name: str) -> list[Part]:
    rows = [
        (
            f"{kind} ({measure.unit})",
            *distance_cells(measure),
            as_figure(result.corrected_p(measure) if measure.tested else None),
        )
        for kind, measure in result.measures.items()
    ]
    headings = ["Measure", *DISTANCE_HEADINGS, "Corrected p"]
    distance = f"distance from a test start of {result.benchmark} to the nearest other start"
    return [
        Plot("proximity", f"{name}: the {distance}.", partial(plot_proximity, result)),
        Listing("proximity", f"{name}: the mean {distance}.", headings, rows, result.notes),
    ]


def distance_cells(measure: MeanNearest) -> list[Cell]:
    return [as_figure(value) for value in (measure.distance, measure.independent, measure.ratio)]


def plot_proximity(result: Proximity, path: Path) -> None:
    """A column for each measure: the distances' distribution, and below it success by distance."""
    scored = [start for start in result.starts if start.score is not None]
    with panel_grid(path, 2 if scored else 1, len(result.measures), result.notes) as panels:
        for (name, measure), column in zip(result.measures.items(), panels.T, strict=True):
            nearest = [vars(start)[name] for start in result.starts]
            column[0].ecdf([n.distance for n in nearest], color=BLUE, label="To the nearest demo")
            label = "To the nearest independent draw"
            column[0].ecdf([n.independent for n in nearest], color=ORANGE, label=label)
            column[0].set_xlim(left=0)
            column[0].set_xlabel(f"Distance by {name} ({measure.unit})")
            if scored:
                points = np.array([(vars(start)[name].distance, start.score) for start in scored])
                _plot_success(column[1], points, result.top_score)
                column[1].set_xlabel("Distance to the nearest demo")
                column[1].locator_params(axis="x", nbins=4)
        panels[0, 0].set_ylabel("Share of test starts within")


def _plot_success(axes: "Axes", points: npt.NDArray[np.float64], top: int) -> None:
    scale = display_scale(top)
    axes.plot(*(points * (1, scale)).T, "|", color=GREEN, alpha=0.5, label="A test start's score")
    for part in np.array_split(points[points[:, 0].argsort()], min(4, len(points))):
        distance, score = part.mean(axis=0)
        low, high = score_interval(part[:, 1].sum(), len(part), top)
        axes.vlines(distance, scale * low, scale * high, color="black", linewidth=0.8)
        axes.plot(distance, scale * score, "ko", label="Mean of each quarter, 95% interval")
    axes.set_ylabel(score_axis(top))
