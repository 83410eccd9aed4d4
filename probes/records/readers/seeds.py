"""Reads one side of a comparison, which may be a folder or a file of several training seeds."""

import itertools
import re
from dataclasses import replace
from pathlib import Path

from probes.envs import InputError
from probes.records import run as run_files
from probes.records import sweep as sweep_files
from probes.records.readers import Source, read_table
from probes.records.readers.columns import NO_COLUMN, ReadOptions
from probes.records.readers.outcomes import ASSUMED_LAYOUTS
from probes.records.seeds import stack_seeds
from probes.records.table import Table
from probes.system.files import MANIFESTS, differences, read_manifest

MAX_SEEDS = 100

_RESULT_FILES = (".csv", ".tsv", ".json", ".jsonl", ".xlsx", ".parquet")
_LOG_FILES = (".txt", ".log")
_SEED_MARKS = (run_files.MANIFEST, sweep_files.MANIFEST, sweep_files.TRAINING_MANIFEST)


def read_side(path: Source, options: ReadOptions, flag: str = "--where") -> Table:
    """A folder that is not one of ours holds a run, a training or a file for each seed."""
    paths = [] if isinstance(path, Table) else _seeds_in(path)
    if not paths:
        return read_table(path, replace(options, takes_seeds=True), flag)
    if len(paths) > MAX_SEEDS:
        raise InputError(f"{path} is over the limit of {MAX_SEEDS} seeds. Give fewer.")
    tables = [read_table(each, options, flag) for each in paths]
    _require_one_recipe(paths)
    for earlier, table in itertools.combinations(tables, 2):
        is_alike = table.method_id and table.method_id == earlier.method_id
        if is_alike and not earlier.identity.changes(table.identity):
            raise InputError(
                f"{earlier.source} and {table.source} are runs of the same policy, and would be "
                "counted as two seeds. Move one out."
            )
    if len(tables) == 1:
        return tables[0]
    stacked = stack_seeds(tables, str(path), options.columns.get("layout") != NO_COLUMN)
    notes = [f"{path}: {ASSUMED_LAYOUTS}."] * stacked.assumes_layouts
    return replace(stacked, notes=[*stacked.notes, *notes])


def _seeds_in(path: Path) -> list[Path]:
    if not path.is_dir() or any((path / name).exists() for name in (*MANIFESTS, *_SEED_MARKS)):
        return []
    children = sorted(child for child in path.iterdir() if not child.name.startswith("."))
    ours = [child for child in children if any((child / name).is_file() for name in _SEED_MARKS)]
    if len(ours) > 1 and all(re.fullmatch(r"step_\d{7,}", child.name) for child in ours):
        raise InputError(
            f"{path} holds one training's checkpoints, which are not seeds. Give one of them, or "
            "the training's folder."
        )
    if ours:
        return ours
    files, logs = (
        [child for child in children if child.is_file() and child.suffix.lower() in suffixes]
        for suffixes in (_RESULT_FILES, _LOG_FILES)
    )
    for first, second in itertools.combinations(files[: MAX_SEEDS + 1], 2):
        if first.stem == second.stem:
            raise InputError(
                f"{first} and {second} may be one run in two formats, and would be counted as two "
                "seeds. Move one out, or rename it."
            )
    return files or logs


def _require_one_recipe(paths: list[Path]) -> None:
    recipes = {}
    for path in paths:
        if (manifest := path / sweep_files.TRAINING_MANIFEST).is_file():
            recipe = read_manifest(manifest, sweep_files.TRAINING_FORMAT)["recipe"]
            # The paper's recipes tie the simulator's seed to the training's.
            recipes[path] = recipe | {"seed": 0, "benchmark": recipe["benchmark"] | {"seed": 0}}
    for path, recipe in recipes.items():
        first = next(iter(recipes))
        if changes := differences(recipes[first], recipe):
            raise InputError(
                f"{first} and {path} differ in more than their seed ({changes[0]}). "
                "Give a folder that holds one recipe's seeds."
            )
