"""Write episodes as CSV or JSON to publish with a paper, or demos as a LeRobot data set."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from probes.cli import flags
from probes.cli.output import Output
from probes.data import store as store_files
from probes.envs import InputError
from probes.records.departures import stand_in_notes
from probes.records.export import Exported, export_episodes
from probes.records.interaction import export_interactions
from probes.records.readers import read_tables
from probes.records.readers.columns import ReadOptions
from probes.report.document import as_notes
from probes.system.paths import expand_home
from probes.system.text import counted


def add_flags(command: ArgumentParser) -> None:
    command.add_argument(
        "--output",
        type=expand_home,
        required=True,
        metavar="FILE",
        help="CSV: a row for each episode. JSON: a run's outcomes and recorded interactions. "
        "For a demo store: a new folder",
    )
    command.add_argument("path", type=expand_home, metavar="PATH")
    flags.add_reading(command)


def run(arguments: Namespace) -> Output:
    path, output, options = arguments.path, arguments.output, flags.read_options(arguments)
    if store_files.is_store(path):
        return _export_demos(path, output, options)
    if output.suffix.lower() not in (".csv", ".json"):
        raise InputError("Give --output a name that ends in .csv or .json.")
    if output.suffix.lower() == ".json":
        if options != ReadOptions(where=[]):
            raise InputError("JSON holds a whole run. Leave out the other flags, or write a CSV.")
        result = export_interactions(path, output)
    else:
        tables = read_tables(path, options)
        if output.exists() and output.samefile(path):
            raise InputError(f"{output} is the file that is being read. Give another --output.")
        result = export_episodes(output, tables)
    wrote = f"Wrote {counted(result.rows, 'episode')} to {result.path}"
    return Output(result, [wrote, *as_notes(result.notes)])


def _export_demos(path: Path, output: Path, options: ReadOptions) -> Output:
    from probes.data.lerobot_export import export_lerobot  # The readers are slow to import.

    if options != ReadOptions(where=[]) or output.suffix.lower() in (".csv", ".json"):
        raise InputError(
            f"{path} is a demo store, and exports whole, as a LeRobot data set. Give only a new "
            "folder as --output."
        )
    store = store_files.DemoStore.open_complete(path)
    result = Exported(
        str(output), export_lerobot(store, output), stand_in_notes(store.manifest.simulator)
    )
    wrote = f"Wrote {counted(result.rows, 'demo')} to {result.path}, as a LeRobot v3.0 data set."
    return Output(result, [wrote, *as_notes(result.notes)])
