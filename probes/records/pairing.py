"""Lining tables up episode by episode, and refusing to where their starts differ."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NoReturn, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from probes.envs import InputError, all_benchmarks
from probes.records.table import START_KINDS, Mask, Table, encode, number_layouts
from probes.records.tasks import counts_differently, match_tasks
from probes.stats.wald import Integers

_MAX_CELLS = 50_000_000


class UnpairedError(InputError):
    """The episodes are not the same ones. The caller adds what the user can do about it."""


@dataclass(frozen=True)
class LinedUp:
    """Every episode that any table planned, by task and then by number.

    `scores`, `done` and `errored` are (tables, episodes). `task` indexes `tasks`, and `layout`
    numbers the distinct starts from 0.
    """

    tasks: Sequence[str]
    task: Integers
    layout: Integers
    scores: Integers
    done: Mask
    errored: Mask

    def shared(self) -> Self:
        """The episodes that have an outcome in every table."""
        kept = self.done.all(axis=0)
        if not kept.any():
            raise UnpairedError("No episode has an outcome in all of the results.")
        return replace(
            self,
            task=self.task[kept],
            layout=np.unique(self.layout[kept], return_inverse=True)[1],
            scores=self.scores[:, kept],
            done=self.done[:, kept],
            errored=self.errored[:, kept],
        )


def require_one_scale(tables: Sequence[Table]) -> None:
    for table in tables:
        if table.top_score != tables[0].top_score:
            raise InputError(
                f"{tables[0].source} scores 0 to {tables[0].top_score}, and {table.source} 0 to "
                f"{table.top_score}. Give results of one benchmark, or --max-score."
            )


def line_up(tables: Sequence[Table]) -> LinedUp:
    require_one_scale(tables)
    labels, tasks = match_tasks(tables)
    _require_pairable(tables)
    episode, names = encode(pa.concat_arrays([table.episode for table in tables]))
    by_number = pa.table({"length": pc.utf8_length(names), "name": names})
    order = np.asarray(pc.sort_indices(by_number, [("length", "ascending"), ("name", "ascending")]))
    keys, column = np.unique(
        np.concatenate(tasks) * len(names) + np.argsort(order)[episode], return_inverse=True
    )
    task, rank = np.divmod(keys, len(names))
    if len(tables) * len(keys) > _MAX_CELLS:
        raise InputError(
            f"Policies times episodes are over the limit of {_MAX_CELLS:,}. Give fewer."
        )
    row = np.repeat(np.arange(len(tables)), [len(table.task) for table in tables])

    def spread(parts: Sequence[np.ndarray], absent: int | bool) -> np.ndarray:
        grid = np.full((len(tables), len(keys)), absent)
        grid[row, column] = np.concatenate(parts)
        return grid

    kinds = [kind for kind in START_KINDS if sum(kind in t.starts for t in tables) > 1]
    if len({table.condition for table in tables} - {None}) > 1:
        kinds = [kind for kind in kinds if kind != "start_hash"]  # A variant has its own.
    for kind in kinds:
        starts = spread([encode(pa.concat_arrays([table.start(kind) for table in tables]))[0]], -1)
        clashes = (starts >= 0) & (starts != starts.max(axis=0))
        if clashes.any():
            where = int(clashes.any(axis=0).argmax())
            one, other = sorted(int(grid[:, where].argmax()) for grid in (clashes, starts))
            raise UnpairedError(
                f"By their {kind}, {clashes.any(axis=0).sum()} episodes start differently in "
                f"{tables[one].source} and {tables[other].source}, such as {labels[task[where]]} "
                f"episode {names[order[rank[where]]].as_py()}."
            )
    planned = spread([np.ones(len(row), bool)], False)
    for table, own in zip(tables, planned, strict=True):
        first, theirs, both = (
            np.bincount(task, mask) for mask in (planned[0], own, planned[0] & own)
        )
        if (apart := (first > 0) & (theirs > 0) & (both == 0)).any():
            raise UnpairedError(
                f"{tables[0].source} and {table.source} share no episode of "
                f"{labels[apart.argmax()]}, so they seem to number their episodes differently."
            )
    return LinedUp(
        tasks=labels,
        task=task,
        layout=_layouts(task, spread([encode(table.layout)[0] for table in tables], -1)),
        scores=spread([table.score for table in tables], 0),
        done=spread([table.done for table in tables], False),
        errored=spread([table.errored for table in tables], False),
    )


def _layouts(task: Integers, layouts: Integers) -> Integers:
    """Go by the table that knows most layouts, and of those by the one that sees most repeats."""
    known = max(layouts, key=lambda own: ((own >= 0).sum(), -own.max()))
    return number_layouts(task, known)


def _require_pairable(tables: Sequence[Table]) -> None:
    """Where start hashes are lacking, all else that the tables say must agree."""
    first = tables[0]
    paired = {c.name for b in all_benchmarks() for c in b.protocol.conditions if c.paired}
    unpaired = {c.name for b in all_benchmarks() for c in b.protocol.conditions if not c.paired}
    for table in tables:
        if table.episode.null_count:
            raise UnpairedError(
                f"{table.source} has no episode column; --episode-column names one."
            )
        conditions = {first.condition, table.condition}
        if (
            len(conditions) > 1
            and not conditions <= paired
            and (None not in conditions or conditions & unpaired)
        ):
            _refuse(first, table, "conditions", first.condition, table.condition)
        splits = [own.settings.get("split", "test") for own in (first, table)]
        if splits[0] != splits[1]:
            _refuse(first, table, "splits", *splits)
        seeds = [own.settings.get("simulator seed") for own in (first, table)]
        if len(conditions) > 1 and None not in seeds and seeds[0] != seeds[1]:
            _refuse(first, table, "simulator seeds", *seeds)
        hashed = all("start_hash" in own.starts for own in (first, table))
        if not hashed and counts_differently(*map(_extent, (first, table))):
            _refuse(first, table, "first episode numbers", _extent(first)[0], _extent(table)[0])


def _extent(table: Table) -> tuple[int, int]:
    """The least and the greatest episode number, or -1 if they are not numbers."""
    try:
        extent = pc.min_max(table.episode.cast(pa.int64())).as_py()
    except pa.ArrowInvalid:
        return -1, -1
    return extent["min"], extent["max"]


def _refuse(first: Table, second: Table, what: str, one: object, other: object) -> NoReturn:
    raise UnpairedError(
        f"The {what} of {first.source} and {second.source} differ "
        f"({'unnamed' if one is None else one} and {'unnamed' if other is None else other}), "
        "so their episodes are not the same ones."
    )
