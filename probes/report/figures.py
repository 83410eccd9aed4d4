"""What all figures share: the colours, the layout, and saving in the format of the file's name."""

import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from probes.system.files import replacing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"


@contextmanager
def one_panel(path: Path, notes: Sequence[str] = ()) -> Iterator["Axes"]:
    with panel_grid(path, 1, 1, notes) as panels:
        yield panels[0, 0]


@contextmanager
def panel_grid(path: Path, rows: int, columns: int, notes: Sequence[str]) -> Iterator[Any]:
    """A (rows, columns) array of axes. On exit, notes and a legend are added and it is saved."""
    # Imported late, as most commands draw nothing. pyplot would keep global state.
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 2.4 + 1.8 * rows), dpi=150, layout="constrained")
    panels = figure.subplots(rows, columns, squeeze=False)
    yield panels
    labelled: dict[str, Any] = {}
    for axes in panels.flat:
        axes.spines[["top", "right"]].set_visible(False)
        handles, labels = axes.get_legend_handles_labels()
        labelled.update(zip(labels, handles, strict=True))
    if labelled:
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
