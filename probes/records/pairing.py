"""Pairs the episodes of several outcome tables, and refuses if their starts differ."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NoReturn, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from probes.envs import InputError
from probes.records.groups import declared_conditions, known_benchmark
from probes.records.table import START_KINDS, Mask, Table, encode, number_layouts
from probes.records.tasks import counts_differently, match_tasks
from probes.stats.arrays import Integers
from probes.system.text import counted

_MAX_CELLS = 50_000_000


class UnpairedError(InputError):
    """The episodes are not the same ones. The caller adds what the user can do about it."""


@dataclass(frozen=True)
class LinedUp:
    """Every episode that any table planned, sorted by task and then by episode number.

    `task` and `layout` are (episodes,): `task` indexes `tasks`, and `layout` numbers the distinct
    starts from 0. The other arrays are (tables, episodes). A table `intended` every episode of its
    tasks up to its highest number, so that a row which it lacks before there is a missing one.
    """

    tasks: Sequence[str]
    task: Integers
    layout: Integers
    scores: Integers
    done: Mask
    errored: Mask
    intended: Mask
    seeds: Integers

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
            intended=self.intended[:, kept],
            seeds=self.seeds[:, kept],
        )


def require_one_scale(tables: Sequence[Table]) -> None:
    for table in tables:
        if table.top_score != tables[0].top_score:
            raise InputError(
                f"{tables[0].source} scores 0 to {tables[0].top_score}, and {table.source} 0 to "
                f"{table.top_score}. Give results of one benchmark, or --max-score."
            )


def line_up(tables: Sequence[Table]) -> LinedUp:
    """Pair the tables' episodes. Raises `UnpairedError` if they are not the same episodes."""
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

    def to_grid(parts: Sequence[np.ndarray], absent: int | bool) -> np.ndarray:
        grid = np.full((len(tables), len(keys)), absent)
        grid[row, column] = np.concatenate(parts)
        return grid

    kinds = [kind for kind in START_KINDS if sum(kind in t.starts for t in tables) > 1]
    if len({table.condition for table in tables} - {None}) > 1:
        kinds = [kind for kind in kinds if kind != "start_hash"]  # It differs by condition.
    for kind in kinds:
        codes, texts = encode(pa.concat_arrays([table.start(kind) for table in tables]))
        starts = to_grid([codes], -1)
        clashes = (starts >= 0) & (starts != starts.max(axis=0))
        if clashes.any():
            where = int(clashes.any(axis=0).argmax())
            sides = sorted(int(grid[:, where].argmax()) for grid in (clashes, starts))
            values = (f"{texts[starts[i, where]].as_py()} in {tables[i].source}" for i in sides)
            how_many = counted(int(clashes.any(axis=0).sum()), "episode starts", "episodes start")
            raise UnpairedError(
                f"By their {kind}, {how_many} differently: "
                f"episode {names[order[rank[where]]].as_py()} of the task {labels[task[where]]!r} "
                f"has {' and '.join(values)}."
            )
    planned = to_grid([np.ones(len(row), bool)], False)
    for table, in_table in zip(tables, planned, strict=True):
        in_first, in_this, in_both = (
            np.bincount(task, mask) for mask in (planned[0], in_table, planned[0] & in_table)
        )
        if (disjoint := (in_first > 0) & (in_this > 0) & (in_both == 0)).any():
            raise UnpairedError(
                f"{tables[0].source} and {table.source} share no episode of "
                f"{labels[disjoint.argmax()]}, so they seem to number their episodes differently."
            )
    done = to_grid([table.done for table in tables], False)
    layouts = to_grid([encode(table.layout)[0] for table in tables], -1)
    return LinedUp(
        tasks=labels,
        task=task,
        layout=_layouts(task, layouts, np.logical_and.reduce(done)),
        scores=to_grid([table.score for table in tables], 0),
        done=done,
        errored=to_grid([table.errored for table in tables], False),
        intended=np.array(
            [_intended(table, task, rank, has) for table, has in zip(tables, planned, strict=True)]
        ),
        seeds=to_grid([table.seed_numbers for table in tables], -1),
    )


def _intended(table: Table, task: Integers, rank: Integers, planned: Mask) -> Mask:
    """Each task goes up to the table's highest episode, unless the tasks have unequal starts."""
    last = np.full(task.max() + 1, -1)
    np.maximum.at(last, task[planned], rank[planned])
    benchmark = known_benchmark(table.benchmark)
    if not (benchmark and benchmark.unequal_starts(table.condition or "official")):
        last[last >= 0] = last.max()
    return rank <= last[task]


def _layouts(task: Integers, layouts: Integers, shared: Mask) -> Integers:
    """Use the table that knows the most of the `shared` episodes' layouts, and repeats them most.

    Its other episodes only break a tie: a longer run must not undo a shorter one's repeats.
    """

    def merit(row: Integers) -> tuple[int, int, int]:
        known = row[shared & (row >= 0)]
        return len(known), -int(np.count_nonzero(np.bincount(known))), int((row >= 0).sum())

    return number_layouts(task, max(layouts, key=merit))


def _require_pairable(tables: Sequence[Table]) -> None:
    """Refuse tables whose conditions, splits, seeds or numbering show that the episodes differ."""
    first = tables[0]
    declared = declared_conditions(next(filter(None, (t.benchmark for t in tables)), None))
    paired = {name for name, condition in declared.items() if condition.paired}
    unpaired = declared.keys() - paired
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
        splits = [side.settings.get("split", "test") for side in (first, table)]
        if splits[0] != splits[1]:
            _refuse(first, table, "splits", *splits)
        seeds = [side.settings.get("simulator seed") for side in (first, table)]
        if len(conditions) > 1 and None not in seeds and seeds[0] != seeds[1]:
            _refuse(first, table, "simulator seeds", *seeds)
        hashed = all("start_hash" in side.starts for side in (first, table))
        if not hashed and counts_differently(*map(_extent, (first, table))):
            _refuse(first, table, "first episode numbers", _extent(first)[0], _extent(table)[0])


def _extent(table: Table) -> tuple[int, int]:
    """The least and the greatest episode number, or -1 if they are not numbers."""
    try:
        extent = pc.min_max(table.episode.cast(pa.int64())).as_py()
    except pa.ArrowInvalid:
        return -1, -1
    return extent["min"], extent["max"]


def _refuse(first: Table, second: Table, setting: str, *differing: object) -> NoReturn:
    values = " and ".join("unnamed" if value is None else str(value) for value in differing)
    raise UnpairedError(
        f"The {setting} of {first.source} and {second.source} differ ({values}), "
        "so their episodes are not the same ones."
    )
