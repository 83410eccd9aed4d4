"""Results that have been read, as `load_results` gives them."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from probes.envs import InputError
from probes.records.export import episode_columns
from probes.records.summary import summarize_table
from probes.records.table import Table
from probes.report.document import Part
from probes.report.notebook import as_html
from probes.report.scores import summary_parts
from probes.report.terminal import as_text


class Episodes:
    """A row for each planned episode. `compare`, `rank` and `select` take it in place of a path."""

    def __init__(self, tables: Sequence[Table]) -> None:
        self.tables = tables

    def to_pandas(self) -> Any:
        """A DataFrame with the columns of `manipaudit export`. A pending episode's score is NaN."""
        import pandas

        frame = pandas.DataFrame(episode_columns(self.tables))
        with suppress(KeyError, TypeError, ValueError):  # Other tools may name their episodes.
            frame["episode"] = frame["episode"].astype(int)
        return frame

    def only_table(self) -> Table:
        if len(self.tables) > 1:
            column, value = next(iter(self.tables[0].part.items()))
            raise InputError(
                f"These episodes have several values of {column}, which must not be pooled. Choose "
                f"one, as in load_results(..., where={ {column: value}!r})."
            )
        return self.tables[0]

    def __len__(self) -> int:
        return sum(len(table.task) for table in self.tables)

    def __repr__(self) -> str:
        return as_text(self._parts())

    def _repr_html_(self) -> str:
        return as_html(self._parts())

    def _parts(self) -> list[Part]:
        return [part for table in self.tables for part in summary_parts(summarize_table(table))]
