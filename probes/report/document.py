"""What a report is made of, whatever it is written as."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

# A Decimal prints with its digits as rounded, and yet is a number to a spreadsheet and to wandb.
Cell = str | int | Decimal | None

_NUMBERS = re.compile(r"-?[\d.]+ (to|of|and|±) -?[\d.]+")


@dataclass(frozen=True)
class Listing:
    """A table. `name` is its files'."""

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
    """`draw` writes it in the format that the path's name asks for."""

    name: str
    caption: str
    draw: Callable[[Path], None]


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[Listing | Plot | str]


def as_score(mean: float | None, top_score: int) -> Decimal | None:
    """In percent, or the mean where scores run above 1."""
    if mean is None:
        return None
    return Decimal(f"{100 * mean:z.1f}" if top_score == 1 else f"{mean:z.3f}")


def as_range(bounds: Sequence[float] | None, top_score: int) -> str | None:
    return " to ".join(str(as_score(bound, top_score)) for bound in bounds or ()) or None


def as_figure(value: Any) -> Decimal | None:
    return None if value is None else Decimal(f"{value:.3g}")
