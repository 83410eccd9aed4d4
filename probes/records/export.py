"""Tables as CSV files that any spreadsheet opens safely."""

import csv
import io
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from probes.records.statuses import CUT_SHORT_COLUMN, EXTENDED_COLUMN, PARTIAL_COLUMN, PENDING
from probes.records.table import EXPORTED_SETTINGS, ORIGIN_COLUMNS, START_KINDS, Table, notes_of
from probes.records.values import COST_COLUMN, FORMULA
from probes.system.files import replacing
from probes.system.text import without_controls


@dataclass(frozen=True)
class Exported:
    path: str
    rows: int
    notes: list[str]


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe, which our readers drop."""
    with replacing(path) as stream:
        text = io.TextIOWrapper(stream, "utf-8", newline="")
        csv.writer(text).writerows(map(_as_text, row) for row in itertools.chain([header], rows))
        text.detach()


def export_episodes(path: Path, tables: Sequence[Table]) -> Exported:
    """A row for each planned episode, with all that `compare` needs and no empty column."""
    columns = episode_columns(tables)
    write_csv(path, list(columns), zip(*columns.values(), strict=True))
    return Exported(str(path), sum(len(table.task) for table in tables), notes_of(tables))


def episode_columns(tables: Sequence[Table]) -> dict[str, list[Any]]:
    parts = [_columns(table) for table in tables]
    columns = {name: [cell for part in parts for cell in part[name]] for name in parts[0]}
    return {name: cells for name, cells in columns.items() if any(c is not None for c in cells)}


def _columns(table: Table) -> dict[str, list[Any]]:
    tasks, statuses = [table.tasks[task] for task in table.task], table.status.to_pylist()
    scores = zip(table.score.tolist(), statuses, strict=True)
    count, episodes = len(tasks), table.episode.to_pylist()
    needs_seeds = table.seeds > 1 and "+" not in (episodes[0] or "")  # Else the names hold them.
    starts = {kind: table.start(kind).to_pylist() for kind in START_KINDS}
    if table.assumes_layouts:
        starts["layout"] = [None] * count
    return {
        "policy": [table.policy] * count,
        "checkpoint": [table.step] * count,
        **{name: [table.origin.get(name)] * count for name in ORIGIN_COLUMNS},
        "benchmark": [table.benchmark] * count,
        "condition": [table.condition] * count,
        "suite": [task.suite for task in tasks],
        "task_id": [task.index for task in tasks],
        "task": [task.name for task in tasks],
        "instruction": [task.sentence for task in tasks],
        "training_seed": table.seed_numbers.tolist() if needs_seeds else [None] * count,
        "episode": episodes,
        "score": [None if status == PENDING else score for score, status in scores],
        "max_score": [table.top_score] * count,
        "status": statuses,
        COST_COLUMN: [None] * count if table.cost is None else table.cost.to_pylist(),
        PARTIAL_COLUMN: [table.partial or None] * count,
        EXTENDED_COLUMN: [table.extended or None] * count,
        CUT_SHORT_COLUMN: [table.cut_short_by] * count,
        **starts,
        **{
            name.replace(" ", "_"): [table.settings.get(name)] * count for name in EXPORTED_SETTINGS
        },
    }


def _as_text(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return "'" * bool(FORMULA.match(value)) + without_controls(value)
