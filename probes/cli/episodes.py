"""The commands that read episodes. None needs torch or a simulator."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from probes.analysis import comparison, divergence, overfitting, ranking, selection
from probes.cli import findings, shifts, tables
from probes.cli.flags import COLUMN_ROLES
from probes.cli.result import Result
from probes.envs import InputError
from probes.records.export import export_episodes
from probes.records.interaction import export_interactions
from probes.records.readers import read_policies, read_table, read_tables
from probes.records.readers.columns import ReadOptions
from probes.records.summary import summarize
from probes.records.table import notes_of
from probes.system.paths import expand_home


def summary(arguments: Namespace) -> Result:
    return Result(summarize(arguments.path, read_options(arguments)), tables.show_summary)


def compare(arguments: Namespace) -> Result:
    given, sides = vars(arguments), []
    for side in ("baseline", "candidate"):
        own = {key: given[f"{side}_{key}"] or given[key] for key in ("score_column", "sheet")}
        own["where"] = [*given["where"], *given[f"{side}_where"]]
        sides.append(
            read_table(given[side], read_options(Namespace(**given | own)), f"--{side}-where")
        )
    baseline, candidate = sides
    found = comparison.compare(baseline, candidate, not arguments.unpaired, arguments.alpha)
    return Result(found, findings.show_comparison)


def rank(arguments: Namespace) -> Result:
    policies = read_policies(arguments.paths, read_options(arguments))
    return Result(
        ranking.rank(policies, not arguments.unpaired, arguments.alpha), findings.show_ranking
    )


def select(arguments: Namespace) -> Result:
    checkpoints = selection.read_checkpoints(arguments.paths, read_options(arguments))
    found = selection.select(checkpoints, arguments.folds)
    if arguments.plot:
        from probes.report.figures import plot_selection

        plot_selection(arguments.plot, found)
    return Result(found, findings.show_selection)


def overfit(arguments: Namespace) -> Result:
    paths, options = map(expand_home, arguments.overrides), read_options(arguments)
    read = [table for path in paths for table in overfitting.read_conditions(path, options)]
    named = overfitting.name_conditions(read, arguments.condition)
    found = overfitting.find_overfitting(named, arguments.alpha, arguments.official)
    return with_forest_plot(found, arguments.plot)


def with_forest_plot(found: dict[str, Any], plot: Path | None) -> Result:
    written = found.get("written", [])
    if plot:
        from probes.report.figures import plot_drops

        plot_drops(plot, found)
        written = [*written, str(plot)]
    return Result({**found, "written": written}, shifts.show_overfitting)


def diverge(arguments: Namespace) -> Result:
    return Result(divergence.find_divergence(arguments.runs), shifts.show_divergence)


def export(arguments: Namespace) -> Result:
    if arguments.output.suffix.lower() == ".json":
        if read_options(arguments) != ReadOptions(where=[]):
            raise InputError("JSON holds a whole run. Leave out the other flags, or write a CSV.")
        return Result(export_interactions(arguments.path, arguments.output), findings.show_export)
    read, output = read_tables(arguments.path, read_options(arguments)), arguments.output
    if output.exists() and output.samefile(arguments.path):
        raise InputError(f"{output} is the file that is being read. Give another --output.")
    export_episodes(output, read)
    notes = notes_of(read)
    found = {"path": str(output), "rows": sum(len(table.task) for table in read), "notes": notes}
    return Result(found, findings.show_export)


def read_options(arguments: Namespace) -> ReadOptions:
    given = {role: vars(arguments)[f"{role}_column"] for role in COLUMN_ROLES}
    columns = {role: name for role, name in given.items() if name is not None}
    return ReadOptions(columns, arguments.where, arguments.max_score, arguments.sheet)
