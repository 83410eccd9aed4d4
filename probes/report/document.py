"""Sentences, tables and figures: what the terminal, the HTML page and LaTeX are rendered from."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

# A Decimal prints with its digits as rounded, and yet is a number to a spreadsheet and to wandb.
Cell = str | int | Decimal | None

SCALE = "Scores are in percent, or the mean where an episode can score above 1."

_NUMBERS = re.compile(r"-?[\d.]+ (to|of|and|±) -?[\d.]+")


class Percent(Decimal):
    """A success rate. The terminal adds its % sign; elsewhere the caption gives the unit."""


@dataclass(frozen=True)
class Listing:
    """A table. `name` is the stem of the files that it is saved as. The caption may be empty."""

    name: str
    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()

    @property
    def filled_columns(self) -> list[tuple[int, bool]]:
        """Each column that is not empty, and whether it is numeric."""
        columns = enumerate(zip(*self.rows, strict=True))
        return [(i, self.is_numeric(i)) for i, cells in columns if set(cells) != {None}]

    @property
    def uniform_rows(self) -> list[list[str | float | None]]:
        """With one type for each column: numbers, unless it holds any text."""
        kinds = [
            str if any(isinstance(cell, str) for cell in cells) else float
            for cells in zip(*self.rows, strict=True)
        ]
        return [
            [None if cell is None else kind(cell) for kind, cell in zip(kinds, row, strict=True)]
            for row in self.rows
        ]

    def is_numeric(self, column: int) -> bool:
        cells = (row[column] for row in self.rows if row[column] is not None)
        return all(not isinstance(cell, str) or _NUMBERS.fullmatch(cell) for cell in cells)


@dataclass(frozen=True)
class Plot:
    """A figure. `draw` writes it to a path, in the format that the path's suffix names.

    `results` names the runs that it shows. A report puts the first one that `leads` at its top.
    """

    name: str
    caption: str
    draw: Callable[[Path], None]
    results: Sequence[str] = ()
    leads: bool = False


class Command(str):
    """Text to type into a shell."""


Part = Listing | Plot | str


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[Part]


def as_score(mean: float | None, top_score: int) -> Decimal | None:
    """In percent, or the mean where scores run above 1."""
    if mean is None:
        return None
    return Percent(f"{100 * mean:z.1f}") if top_score == 1 else Decimal(f"{mean:z.3f}")


def as_gap(difference: float | None, top_score: int, decimals: int = 1) -> Decimal | None:
    """In percentage points with these `decimals`, or as it is where scores run above 1."""
    if difference is None:
        return None
    return Decimal(f"{100 * difference:z.{decimals}f}" if top_score == 1 else f"{difference:z.3f}")


def as_range(bounds: Sequence[float] | None, top_score: int, decimals: int = 1) -> str | None:
    """An interval of scores or of gaps."""
    return " to ".join(str(as_gap(bound, top_score, decimals)) for bound in bounds or ()) or None


def as_figure(value: float | None) -> Decimal | None:
    """Rounded to three significant figures."""
    return None if value is None else Decimal(f"{value:.3g}")


def as_written(paths: Sequence[object]) -> list[str]:
    return [f"Wrote {' and '.join(map(str, paths))}"] if paths else []


def as_notes(notes: Sequence[str]) -> list[str]:
    return [f"Note: {note}" for note in notes]
