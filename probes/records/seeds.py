"""The results of several training seeds, as one table whose episodes repeat for each seed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from probes.envs import InputError
from probes.records.pairing import require_one_scale
from probes.records.table import LAYOUT_KINDS, START_KINDS, TEST_SETTINGS, Table, notes_of
from probes.records.tasks import match_tasks


def stack_seeds(tables: Sequence[Table], source: str, assume_layouts: bool = True) -> Table:
    """Episode 7 of the third seed is named `2+7`, and its start is one unit with the others'.

    With `assume_layouts`, that holds even if the tables do not record their starts.
    """
    first = tables[0]
    require_one_scale(tables)
    labels, codes = match_tasks(tables)
    for table, tasks in zip(tables, codes, strict=True):
        alike = (table.benchmark, table.condition) == (first.benchmark, first.condition)
        if not alike or len(np.unique(tasks)) < len(labels) or table.seeds > 1:
            raise InputError(
                f"{table.source} is not one more seed on the same benchmark, condition and tasks "
                f"as the others in {source}. Move it out."
            )
    for name in TEST_SETTINGS:
        values = sorted({table.settings[name] for table in tables if name in table.settings})
        if len(values) > 1:
            raise InputError(
                f"The seeds in {source} differ in their {name}: {' and '.join(values):.200}. Keep "
                "only those that were evaluated alike."
            )
    position = np.zeros(len(labels), np.int64)
    position[codes[0]] = first.task
    starts = {
        kind: pa.concat_arrays([table.start(kind) for table in tables])
        for kind in START_KINDS
        if all(kind in table.starts for table in tables)
    }
    if is_assumed := assume_layouts and not starts.keys() & LAYOUT_KINDS:
        starts["layout"] = pa.concat_arrays([table.episode for table in tables])
    names = [pc.binary_join_element_wise(str(i), t.episode, "+") for i, t in enumerate(tables)]
    settings = {
        name: ", ".join(sorted({table.settings.get(name, value) for table in tables}))
        for name, value in first.settings.items()
    }
    costs = [table.cost for table in tables if table.cost is not None]
    return replace(
        first,
        source=source,
        task=position[np.concatenate(codes)],
        score=np.concatenate([table.score for table in tables]),
        episode=pa.concat_arrays(names),
        status=pa.concat_arrays([table.status for table in tables]),
        starts=starts,
        assumes_layouts=is_assumed or first.assumes_layouts,
        cost=pa.concat_arrays(costs) if len(costs) == len(tables) else None,
        settings=settings,
        notes=notes_of(tables),
        method_id=None,
        rounds=None,
        partial=any(table.partial for table in tables),
        extended=any(table.extended for table in tables),
        seed=np.repeat(np.arange(len(tables)), [len(table.task) for table in tables]),
    )


def repeat_seeds(table: Table, count: int) -> Table:
    """Take the seeds in turn until there are `count`, to pair them with another side's.

    The copies keep their seed's number and their starts, so they add nothing to an exact test.
    """
    seeds = [_one_seed(table, seed) for seed in range(table.seeds)]
    stacked = stack_seeds([seeds[i % len(seeds)] for i in range(count)], table.source)
    return replace(stacked, seed=stacked.seed_numbers % len(seeds), copies=count // len(seeds))


def _one_seed(table: Table, seed: int) -> Table:
    if table.seed is None:
        return table
    of_seed = table.keep(table.seed == seed)
    episodes = pc.replace_substring_regex(of_seed.episode, r"^[^+]*\+", "")
    return replace(of_seed, episode=episodes, seed=None)
