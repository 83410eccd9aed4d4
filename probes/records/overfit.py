"""The folder of `overfit`, and other results that hold one policy's conditions."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from probes.envs import InputError, all_benchmarks
from probes.records.readers import read_tables
from probes.records.readers.columns import ReadOptions
from probes.records.run import MANIFEST, read_run_record
from probes.records.table import Table

FORMAT = 1
OFFICIAL = "official"
RESULT = "overfit.json"


def read_conditions(path: Path, options: ReadOptions) -> list[Table]:
    """A table for each condition in a file, a run folder, or a folder that `overfit` wrote."""
    path = path.parent if path.name == RESULT else path
    runs = condition_folders(path) or [path]
    return [table for run in runs for table in read_tables(run, options)]


def condition_folders(folder: Path) -> list[Path]:
    """The runs in a folder that `overfit` wrote, with the unaltered one first, or else none."""
    bases = {benchmark.base_condition for benchmark in all_benchmarks()}
    if not (bases := {base for base in bases if _is_named_for_its_condition(folder / base)}):
        return []
    runs = (manifest.parent for manifest in folder.glob(f"*/{MANIFEST}"))
    return sorted(runs, key=lambda run: (run.name not in bases, run.name))


def _is_named_for_its_condition(folder: Path) -> bool:
    """A user may well call any run `base`."""
    if not (folder / MANIFEST).is_file():
        return False
    return folder.name in (OFFICIAL, read_run_record(folder).plan.condition)


def name_conditions(tables: Sequence[Table], names: Sequence[str]) -> list[Table]:
    """Assign `names`, in order, to the tables that do not name their condition."""
    unnamed = [table for table in tables if table.condition is None]
    if len(unnamed) != len(names):
        lacking = ", ".join(table.source for table in unnamed) or "none of these files"
        raise InputError(
            f"--condition names the results that have no condition column ({lacking}). "
            "Give it once for each, in order, as in --condition official --condition fresh."
        )
    remaining = iter(names)
    return [replace(table, condition=table.condition or next(remaining)) for table in tables]
