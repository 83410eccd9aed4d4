"""Write the episodes as CSV or JSON, to publish with a paper."""

from argparse import ArgumentParser, Namespace

from probes.cli import flags
from probes.cli.output import Output
from probes.envs import InputError
from probes.records.export import Exported, export_episodes
from probes.records.interaction import export_interactions
from probes.records.readers import read_tables
from probes.records.readers.columns import ReadOptions
from probes.records.table import notes_of
from probes.report.document import as_notes
from probes.system.paths import expand_home
from probes.system.text import counted


def add_flags(command: ArgumentParser) -> None:
    command.add_argument(
        "--output",
        type=flags.file_ending(".csv", ".json"),
        required=True,
        metavar="FILE",
        help="CSV: a row for each episode. JSON: a run's outcomes and recorded interactions",
    )
    command.add_argument("path", type=expand_home, metavar="PATH")
    flags.add_reading(command)


def run(arguments: Namespace) -> Output:
    path, output, options = arguments.path, arguments.output, flags.read_options(arguments)
    if output.suffix.lower() == ".json":
        if options != ReadOptions(where=[]):
            raise InputError("JSON holds a whole run. Leave out the other flags, or write a CSV.")
        result = export_interactions(path, output)
    else:
        tables = read_tables(path, options)
        if output.exists() and output.samefile(path):
            raise InputError(f"{output} is the file that is being read. Give another --output.")
        export_episodes(output, tables)
        result = Exported(str(output), sum(len(table.task) for table in tables), notes_of(tables))
    wrote = f"Wrote {counted(result.rows, 'episode')} to {result.path}"
    return Output(result, [wrote, *as_notes(result.notes)])
