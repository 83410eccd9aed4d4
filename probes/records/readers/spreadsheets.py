"""CSV, TSV and xlsx files as people save them: finding the delimiter, the sheet and the header."""

import csv
import io
import itertools
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from probes.envs import InputError
from probes.records.readers.sheet import Sheet, require_rows
from probes.records.values import is_verdict, read_number
from probes.system.errors import one_line

# Scores a row as a header, by how many of its cells are names that the caller is looking for.
Recognise = Callable[[Sequence[str]], int]

_HEADER_WITHIN = 50
_DELIMITERS = ",;\t|"
_BATCH = 20_000
_MAX_COLUMNS = 1000
_MAX_UNPACKED_BYTES = 2**30


def read_delimited(path: Path, data: bytes, recognise: Recognise) -> Sheet:
    """`data` is UTF-8. A file with no header gets columns named by number, from `1`."""

    def rows(delimiter: str, strict: bool) -> Iterator[list[str]]:
        lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
        count = 0
        try:
            for row in reader:
                count += 1
                yield row
        except csv.Error as error:
            if strict:
                raise InputError(f"{path}, row {count + 1}: {error}. Check its quotes.") from error

    tops = {d: _top(rows(d, strict=False)) for d in _DELIMITERS}

    def plausibility(delimiter: str) -> tuple[int, int]:
        position, known = _find_header(tops[delimiter], recognise)
        return known, len(tops[delimiter][position]) if tops[delimiter] else 0

    delimiter = max(_DELIMITERS, key=plausibility)
    position, known = _find_header(tops[delimiter], recognise)
    regular = (
        known and position == 0 and _read_with_arrow(path, data, delimiter, tops[delimiter][0])
    )
    return regular or _to_sheet(path, rows(delimiter, strict=True), recognise)


def read_workbook(path: Path, data: bytes, recognise: Recognise, chosen: str | None) -> Sheet:
    import openpyxl  # It takes a while to import.

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(part.file_size for part in archive.infolist()) > _MAX_UNPACKED_BYTES:
                raise InputError(f"{path} unpacks to over the limit of 1 GiB. Save it as CSV.")
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)

        def rows(title: str) -> Iterator[list[str]]:
            page: Any = book[title]
            page.reset_dimensions()  # Some programs record wrong ones.
            return ([_cell_text(cell) for cell in row] for row in page.iter_rows())

        titles = [page.title for page in book.worksheets]
        if chosen is not None and chosen not in titles:
            raise InputError.unknown(f"sheet of {path}", chosen, titles)
        if chosen is None:
            with_results = [t for t in titles if _find_header(_top(rows(t)), recognise)[1]]
            if len(with_results) > 1:
                listed = ", ".join(with_results)
                raise InputError(f"{path} has results on {listed}. Choose one with --sheet NAME.")
            chosen = (with_results or titles)[0]
        return _to_sheet(path, rows(chosen), recognise)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl has no one error for a bad file.
        raise InputError(
            f"{path} is damaged, or is not an xlsx file ({one_line(error):.100}). Save it as CSV."
        ) from error


def _read_with_arrow(path: Path, data: bytes, delimiter: str, header: list[str]) -> Sheet | None:
    """The fast path, for a header followed by a full row on every line. None for other files."""
    rows = data.count(b"\n") - data.endswith(b"\n")
    first = data[: data.find(b"\n")].strip()
    odd_quotes = b' "' in data or data.count(b'"') % 2 or first.count(b'"') % 2
    if not 1 < len(header) <= _MAX_COLUMNS or data.count(first) > 1 or odd_quotes:
        return None
    require_rows(path, rows)
    numbers = [str(number) for number in range(len(header))]
    try:
        table = pa.csv.read_csv(
            pa.BufferReader(data),
            pa.csv.ReadOptions(column_names=numbers, skip_rows=1),
            pa.csv.ParseOptions(delimiter=delimiter),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(numbers, pa.string())),
        )
    except pa.ArrowException:
        return None
    if len(table) != rows:
        return None
    columns = Sheet.of_arrow(path, table).columns
    return Sheet(path, [name.strip() for name in header], columns, np.arange(rows) + 2)


def _cell_text(cell: Any) -> str:
    """A cell's value as text. One that is shown as a percentage keeps its sign."""
    value = cell.value
    if isinstance(value, datetime):
        return value.isoformat(" ")
    if isinstance(value, int | float) and not isinstance(value, bool):
        # A quoted or escaped sign is only a label, and does not scale the number.
        unlabelled = re.sub(r'"[^"]*"|\\.', "", cell.number_format or "")
        return f"{value * 100:.12g}%" if "%" in unlabelled else f"{value:.15g}"
    return "" if value is None else str(value)


def _top(rows: Iterator[list[str]]) -> list[list[str]]:
    return list(itertools.islice(rows, _HEADER_WITHIN))


def _find_header(top: Sequence[Sequence[str]], recognise: Recognise) -> tuple[int, int]:
    """The position of the likeliest header, and how many of its names are known."""
    scores, widest = [], 0
    for row in top:
        cells = [cell.strip() for cell in row if cell.strip()]
        # `success` can be a name or a value. Beside numbers or below a full row, it is a value.
        in_data = len(cells) <= widest or any(map(read_number, cells))
        scores.append(
            (recognise([c for c in row if not (in_data and is_verdict(c.strip()))]), len(cells))
        )
        widest = max(widest, len(cells))
    position = max(range(len(top)), key=scores.__getitem__, default=0)
    return position, scores[position][0] if top else 0


def _to_sheet(path: Path, rows: Iterator[list[str]], recognise: Recognise) -> Sheet:
    top = _top(rows)
    position, known = _find_header(top, recognise)
    if not top or not (names := [cell.strip() for cell in top[position]]):
        raise InputError(f"{path} is empty. Give a file of results.")
    if len(names) > _MAX_COLUMNS:
        raise InputError(f"{path} is over the limit of {_MAX_COLUMNS} columns. Remove some.")
    has_header = known or not any(re.fullmatch(r"[\d.,]+", name) for name in names)
    skipped = position + 1 if has_header else 0
    numbered = enumerate(itertools.chain(top[skipped:], rows), skipped + 1)
    # Skip blank lines, comments, code fences, and the repeated headers of concatenated files.
    wanted = (
        (number, row)
        for number, row in numbered
        if (len(row) > 1 or len(names) == 1 or (row and row[0].strip()[:1] not in "#`"))
        and not (has_header and row == top[position])
    )
    numbers, parts = [], []
    while batch := list(itertools.islice(wanted, _BATCH)):
        numbers.append(np.array([number for number, _ in batch]))
        require_rows(path, numbers[-1][-1])
        parts.append(_to_columns(path, [row for _, row in batch], numbers[-1], len(names)))
    if not parts:
        raise InputError(f"{path} has a header and no rows. Give a file of results.")
    columns = [pa.concat_arrays(column) for column in zip(*parts, strict=True)]
    names = names if has_header else [str(number + 1) for number in range(len(names))]
    return Sheet(path, names, columns, np.concatenate(numbers))


def _to_columns(path: Path, rows: Iterable[list[str]], numbers: Any, width: int) -> list[pa.Array]:
    lists = pa.array(rows, pa.list_(pa.string()))
    cells, offsets = pc.utf8_trim_whitespace(lists.flatten()), np.asarray(lists.offsets)
    lengths = np.diff(offsets)
    for row in np.flatnonzero(lengths > width):
        if any(cells[offsets[row] + width : offsets[row + 1]].to_pylist()):
            raise InputError(
                f"{path}, row {numbers[row]}: {lengths[row]} values under {width} column names. "
                "Put quotes around a value that holds the delimiter."
            )
    picks = (pa.array(offsets[:-1] + column, mask=lengths <= column) for column in range(width))
    return [cells.take(indices).fill_null("") for indices in picks]
