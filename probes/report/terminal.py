"""Sentences and tables on standard output. Names from users' files cannot drive the terminal."""

import io
import sys
from collections.abc import Iterable
from typing import IO

from rich import box
from rich.console import Console
from rich.table import Table

from probes.report.document import Cell, Listing, Part, Percent, as_notes
from probes.system.text import counted

_WIDTH_IN_FILES = 160
_MOST_ROWS = 500


def show(parts: Iterable[Part]) -> None:
    """Print the sentences and tables. A terminal cannot show figures, so those are left out."""
    width = None if sys.stdout.isatty() else _WIDTH_IN_FILES
    _print(parts, sys.stdout, width)


def as_text(parts: Iterable[Part]) -> str:
    _print(parts, text := io.StringIO(), _WIDTH_IN_FILES)
    return text.getvalue().rstrip()


def _print(parts: Iterable[Part], file: IO[str], width: int | None) -> None:
    console = Console(
        file=file,
        width=width,
        color_system="auto" if file is sys.stdout else None,
        force_jupyter=False,
        markup=False,
        emoji=False,
        highlight=False,
    )
    for part in parts:
        lines = [part] if isinstance(part, str) else []
        if isinstance(part, Listing) and part.rows:
            console.print(_table(part), end="")
            if (hidden := len(part.rows) - _MOST_ROWS) > 0:
                lines.append(f"... and {counted(hidden, 'more row')}, which --json shows")
            lines += [*filter(None, [part.caption]), *as_notes(part.notes), ""]
        for line in lines:
            console.print(printable(line), soft_wrap=True)


def printable(text: str) -> str:
    """Replace control characters, and those that the terminal's encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    shown = "".join(c if c.isprintable() or c == "\n" else "?" for c in text)
    return shown.encode(encoding, "replace").decode(encoding)


def _table(listing: Listing) -> Table:
    table, columns = (
        Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False),
        listing.filled_columns,
    )
    for column, numeric in columns:
        heading = printable(listing.headings[column])
        table.add_column(heading, justify="right" if numeric else "left", overflow="fold")
    for row in listing.rows[:_MOST_ROWS]:
        table.add_row(*(_text(row[column]) for column, _ in columns))
    return table


def _text(cell: Cell) -> str:
    if cell is None:
        return "-"
    return f"{cell}%" if isinstance(cell, Percent) else printable(str(cell))
