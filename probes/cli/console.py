"""Lines and tables on standard output, in which names from users' files stay text."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from probes.analysis.printed import format_score

Data = dict[str, Any]

_WIDTH_IN_FILES = 160
_MOST_ROWS = 500


def say(line: str) -> None:
    _console().print(printable(line), soft_wrap=True)


def say_notes(data: Data) -> None:
    for note in data["notes"]:
        say(f"Note: {note}")


def show_table(
    headings: Sequence[str], rows: Iterable[Sequence[Any]], numeric: bool = True
) -> None:
    table, rows = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False), list(rows)
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="right" if numeric and index else "left", overflow="fold")
    for row in rows[:_MOST_ROWS]:
        table.add_row(*(printable(str(cell)) for cell in row))
    _console().print(table, end="")
    if len(rows) > _MOST_ROWS:
        say(f"... and {len(rows) - _MOST_ROWS} more rows, which --json shows")
    _console().print()


def score_cells(scored: Data, top_score: int) -> tuple[str, str]:
    """A score and its interval, as papers give them."""
    if scored["score"] is None:
        return "-", "-"
    score, low, high = (
        format_score(value, top_score) for value in (scored["score"], *scored["interval"])
    )
    return score, f"{low} to {high}"


def cross_fitted_line(cross_fitted: Data, top_score: int) -> str:
    return (
        f"Cross-fitted: {format_score(cross_fitted['score'], top_score)}, with each fold of the "
        "episodes scored by the checkpoint that is best on the others."
    )


def printable(text: str) -> str:
    """Keep a file's text from driving the terminal, or from failing to be written to it."""
    encoding = sys.stdout.encoding or "utf-8"
    shown = "".join(c if c.isprintable() or c == "\n" else "?" for c in text)
    return shown.encode(encoding, "replace").decode(encoding)


def _console() -> Console:
    width = None if sys.stdout.isatty() else _WIDTH_IN_FILES
    return Console(markup=False, emoji=False, highlight=False, width=width)
