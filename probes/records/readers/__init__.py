"""Reads any tool's results as outcome tables, recognising files by content (docs/results.md)."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from probes.envs import InputError
from probes.records import run as run_files
from probes.records import sweep as sweep_files
from probes.records.readers.columns import ReadOptions, name_the_papers_columns
from probes.records.readers.files import read_sheet
from probes.records.readers.outcomes import read_outcomes
from probes.records.readers.run_folder import read_run_table, run_table
from probes.records.table import Table

_OURS = (run_files.MANIFEST, run_files.OUTCOMES, run_files.SUMMARY, sweep_files.MANIFEST)

Source = Path | Table  # A table is one that has been read already.


def our_folder(path: Path, options: ReadOptions) -> Path | None:
    """The run folder or sweep that `path` is or belongs to. None for another tool's file."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a run folder or a file of results.")
    folder = path.parent if path.name in _OURS else path
    if any((folder / name).exists() for name in (run_files.MANIFEST, sweep_files.MANIFEST)):
        if options.wide:
            raise InputError(
                f"--wide is for a table, and {path} is a folder of ours. Leave it out."
            )
        if options.where:
            raise InputError(
                f"{options.where[0]} chooses rows of a table, and {path} is a folder of ours. "
                "Leave it out, or make a table with `manipaudit export`."
            )
        return folder
    if (folder / sweep_files.TRAINING_MANIFEST).exists():
        raise InputError(
            f"No checkpoint in {folder} has been evaluated yet. Run its train command again."
        )
    if path.is_dir():
        raise InputError(
            f"Found no {run_files.MANIFEST} or {sweep_files.MANIFEST} in {path}. Give a folder "
            "that `manipaudit eval` or `manipaudit train` wrote, or a file of results."
        )
    return None


def read_tables(path: Source, options: ReadOptions) -> list[Table]:
    """A table for each policy and condition. A training folder stands for its final checkpoint."""
    if isinstance(path, Table):
        if options.columns or options.where or options.top_score or options.page or options.wide:
            raise InputError(f"{path.source} has been read already. Tell load_results how to.")
        return [path]
    folder = our_folder(path, options)
    if folder is None:
        sheet = read_sheet(path, options.recognise, options.page)
        return read_outcomes(name_the_papers_columns(sheet, options), options)
    if not (folder / run_files.MANIFEST).exists():
        return [run_table(sweep_files.final_run(folder))]
    return [read_run_table(folder)]


def read_table(path: Source, options: ReadOptions, flag: str = "--where") -> Table:
    """Read one table, and refuse a file of several. The message suggests `flag` to choose one."""
    tables = read_tables(path, options)
    if len(tables) > 1:
        raise _not_pooled(path, tables, next(iter(tables[0].part)), flag)
    return tables[0]


def read_policies(paths: Sequence[Source], options: ReadOptions) -> list[Table]:
    """Every policy in these files, in order. Refuses a file of several conditions."""
    policies = []
    for path in paths:
        tables = read_tables(path, options)
        if names := [name for name in tables[0].part if name not in tables[0].policy_columns]:
            raise _not_pooled(path, tables, names[0], "--where")
        policies += tables
    return policies


def _not_pooled(path: Source, tables: Sequence[Table], column: str, flag: str) -> InputError:
    if isinstance(path, Table):
        return InputError(
            f"{path.source} is one of several values of {column}. Choose it with where=."
        )
    values = list(dict.fromkeys(table.part[column] for table in tables))
    return InputError(
        f"{path} holds {len(values)} values of {column} ({', '.join(values):.300}), which must not "
        f"be pooled. Choose one with {flag} {shlex.quote(f'{column}={values[0]}')}."
    )
