"""Show what is cached and why, or delete it."""

from argparse import ArgumentParser, Namespace

from tqdm import tqdm

from probes.cli.output import Output
from probes.report.document import Listing, Part
from probes.system.text import counted
from probes.workflows.cache import clear_cache, read_cache


def add_flags(command: ArgumentParser) -> None:
    command.add_argument(
        "--clear",
        nargs="*",
        metavar="NAME",
        help="delete these entries, or kinds such as features; by default all. A training that is "
        "reading one may stop, and resumes when it is run again",
    )


def run(arguments: Namespace) -> Output:
    cache = read_cache() if arguments.clear is None else clear_cache(arguments.clear)
    rows = [
        (e.name, _size(e.bytes), e.modified[:10], e.purpose + ". It is being written" * e.in_use)
        for e in cache.entries
    ]
    parts: list[Part] = [Listing("cache", "", ["Entry", "Size", "Changed", "Holds"], rows)]
    if arguments.clear is not None:
        freed = _size(sum(entry.bytes for entry in cache.removed))
        parts.append(f"Deleted {counted(len(cache.removed), 'entry', 'entries')}, of {freed}.")
    parts.append(f"{cache.path} holds {_size(cache.bytes)}. Commands make again what they lack.")
    return Output(cache, parts)


def _size(count: int) -> str:
    return str(tqdm.format_sizeof(count, "B"))
