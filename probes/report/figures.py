"""What all figures share: the colours, the layout, and saving in the format of the file's name."""

import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any

from probes.system.files import replacing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
GREY = "#58616B"

_IS_NARROW = ContextVar("is_narrow", default=False)


@contextmanager
def for_a_phone() -> Iterator[None]:
    """Figures that are drawn in this block are half as wide, so that their text stays legible."""
    token = _IS_NARROW.set(True)
    try:
        yield
    finally:
        _IS_NARROW.reset(token)


def wrapped(sentences: Sequence[str], characters: int) -> str:
    """matplotlib's own wrapping reads dollar signs as mathematics, whatever it is told."""
    width = characters // 2 if _IS_NARROW.get() else characters
    return "\n".join(textwrap.fill(sentence, width) for sentence in sentences)


@contextmanager
def one_panel(path: Path, notes: Sequence[str] = (), height: float = 0) -> Iterator["Axes"]:
    with panel_grid(path, 1, 1, notes, height) as panels:
        yield panels[0, 0]


@contextmanager
def panel_grid(
    path: Path, rows: int, columns: int, notes: Sequence[str], height: float = 0
) -> Iterator[Any]:
    """A (rows, columns) array of axes. On exit, notes and a legend are added and it is saved."""
    # Imported late, as most commands draw nothing. pyplot would keep global state.
    from matplotlib.figure import Figure

    is_narrow, height = _IS_NARROW.get(), height or 2.4 + 1.8 * rows
    size = (3.9, 0.6 + height * (1 + columns) / 2) if is_narrow else (7, height)
    figure = Figure(figsize=size, dpi=150, layout="constrained")
    if is_narrow:  # The columns go below one another.
        panels = figure.subplots(rows * columns, 1, squeeze=False).reshape(columns, rows).T
    else:
        panels = figure.subplots(rows, columns, squeeze=False)
    yield panels
    labelled: dict[str, Any] = {}
    for axes in panels.flat:
        axes.spines[["top", "right"]].set_visible(False)
        handles, labels = axes.get_legend_handles_labels()
        labelled.update(zip(labels, handles, strict=True))
    if labelled:
        characters = 50 if is_narrow else 105  # That fit on a line. A handle takes about 8.
        figure.legend(
            labelled.values(),
            labelled,
            loc="outside lower center",
            ncols=max(1, characters // (8 + max(map(len, labelled)))),
            frameon=False,
            fontsize="small",
        )
    if notes:
        figure.suptitle(wrapped(notes, 125), fontsize="x-small", parse_math=False)
    with replacing(path) as stream:
        figure.savefig(stream, format=path.suffix[1:].lower())


def score_axis(top_score: int) -> str:
    return "Success (%)" if top_score == 1 else "Score"


def display_scale(top_score: int) -> int:
    """Success rates are drawn in percent, and other scores as they are."""
    return 100 if top_score == 1 else 1
