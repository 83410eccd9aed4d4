"""`Sheet`: named columns of text. Every file format is first converted to one."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn, Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from probes.envs import InputError
from probes.records.table import Mask, encode
from probes.records.values import TOTALS, read_label
from probes.stats.arrays import Integers

MAX_ROWS = 5_000_000
_LIST = "[...]"

T = TypeVar("T")


def simplified(name: str) -> str:
    """Normalise a column's name, so that `Task ID`, `task_id` and `taskId` are equal."""
    return re.sub(r"[\W_]+", "", name.casefold())


@dataclass(frozen=True)
class Sheet:
    """Cells are trimmed, and a missing value is "". `numbers` has each row's number in the file.

    A `partial` sheet is known to lack some of its run's episodes.
    """

    path: Path
    names: Sequence[str]
    columns: Sequence[pa.Array]
    numbers: Integers
    unit: str = "row"
    notes: Sequence[str] = ()
    partial: bool = False

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, name: str) -> pa.Array:
        if [simplified(other) for other in self.names].count(simplified(name)) > 1:
            raise InputError(f"{self.path} has two columns named {name!r}. Rename one.")
        return self.columns[self.names.index(name)]

    @classmethod
    def of_arrow(cls, path: Path, table: pa.Table) -> Self:
        """Nested objects become columns such as `metrics.success`. A list becomes `[...]`."""
        require_rows(path, len(table))
        while any(pa.types.is_struct(kind) for kind in table.schema.types):
            table = table.flatten()
        columns = [_as_text(column) for column in table.columns]
        return cls(path, table.column_names, columns, np.arange(1, len(table) + 1), "record")

    @classmethod
    def of_records(cls, path: Path, records: Iterable[Mapping[str, Any]]) -> Self:
        rows = [dict(_flattened(record)) for record in records]
        names = dict.fromkeys(name for row in rows for name in row)
        columns = {name: pa.array([row.get(name) for row in rows], pa.string()) for name in names}
        return cls.of_arrow(path, pa.table(columns))

    def has(self, name: str) -> bool:
        return simplified(name) in map(simplified, self.names)

    def named(self, wanted: str) -> str:
        """The name of the column that matches `wanted`, ignoring case and punctuation."""
        for name in (wanted, *self.names):
            if name in self.names and simplified(name) == simplified(wanted):
                return name
        raise InputError.unknown(f"column of {self.path}", wanted, filter(None, self.names))

    def values(self, name: str, read: Callable[[str], T]) -> list[T]:
        """Each row's value in the column that matches `name`. `read` is as for `parse`."""
        codes, values = self.parse(self.named(name), read)
        return [values[code] for code in codes]

    def texts(self, name: str) -> list[str]:
        """A column's cells, without the apostrophes that keep a spreadsheet from running them."""
        return self.values(name, lambda text: read_label(text) or "")

    def converted(self, name: str, read: Callable[[str], str | None]) -> pa.Array:
        codes, texts = self.parse(name, read)
        return pa.array(texts, pa.string()).take(codes)

    def keep(self, rows: Any) -> Self:
        """The rows at these indices, or where this mask is true."""
        indices = np.arange(len(self))[rows]
        if len(indices) == len(self):
            return self
        columns = [column.take(indices) for column in self.columns]
        return replace(self, columns=columns, numbers=self.numbers[indices])

    def filled(self) -> Mask:
        """Whether each row holds anything."""
        filled = np.zeros(len(self), bool)
        for column in self.columns:
            filled |= np.asarray(pc.not_equal(column, ""))
        return filled

    def trimmed(self) -> Self:
        """Without the empty rows at its end. Those between others stay."""
        return self.keep(np.maximum.accumulate(self.filled()[::-1])[::-1])

    def parse(self, name: str, read: Callable[[str], T]) -> tuple[Integers, list[T]]:
        """Each row's index among the column's distinct cells, and what `read` makes of those.

        `read` raises a `ValueError` that states the problem and its fix.
        """
        (codes, texts), values = encode(self[name]), []
        for code, text in enumerate(texts.to_pylist()):
            try:
                values.append(read(text))
            except ValueError as error:
                self.refuse(int(np.argmax(codes == code)), f"{name} {error}")
        return codes, values

    def labels(
        self, name: str, read: Callable[[str], str | None] = read_label
    ) -> tuple[Integers, list[str | None]]:
        """Each row's position among a column's distinct labels, and those labels."""
        codes, labels = self.parse(name, read)
        positions = {label: position for position, label in enumerate(dict.fromkeys(labels))}
        return np.array([positions[label] for label in labels], np.int64)[codes], list(positions)

    def where(self, conditions: Sequence[str]) -> Self:
        """The rows that match every COLUMN=VALUE."""
        sheet = self
        for condition in conditions:
            column, equals, wanted = condition.partition("=")
            if not equals:
                raise InputError(f"{condition!r} has no value. Write it as COLUMN=VALUE.")
            codes, labels = sheet.labels(name := sheet.named(column))
            if (label := read_label(wanted.strip())) not in labels:
                raise InputError.unknown(f"{name} in {self.path}", wanted, map(str, labels[:30]))
            sheet = sheet.keep(codes == labels.index(label))
        return sheet

    def refuse_totals(self) -> None:
        """Refuse a row whose first cell is a word such as `Total` or `Mean`."""
        heads = pc.utf8_rtrim(pc.utf8_lower(self.columns[0]), ":")
        if (totals := np.asarray(pc.is_in(heads, pa.array(TOTALS)))).any():
            row = int(totals.argmax())
            cell = self.columns[0][row].as_py()
            self.refuse(row, f"{cell!r} seems to sum up other rows. Remove it.")

    def place(self, row: int) -> str:
        return f"{self.unit} {self.numbers[row]}"

    def refuse(self, row: int, problem: str) -> NoReturn:
        raise InputError(f"{self.path}, {self.place(row)}: {problem}") from None


def require_rows(path: Path, count: int) -> None:
    if count > MAX_ROWS:
        raise InputError(f"{path} is over the limit of {MAX_ROWS:,} rows. Split it.")


def _as_text(column: pa.ChunkedArray) -> pa.Array:
    try:
        return pc.utf8_trim_whitespace(column.cast(pa.string()).combine_chunks().fill_null(""))
    except pa.ArrowException:
        return pa.repeat(_LIST, len(column))


def _flattened(record: Mapping[str, Any], prefix: str = "") -> Iterable[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif isinstance(value, list):
            yield from _flattened({key: _LIST}, prefix)
        elif value is not None:
            # JSON can hold half of a surrogate pair, which UTF-8 cannot.
            name, text = (
                part.encode(errors="replace").decode() for part in (prefix + key, str(value))
            )
            yield name, text
