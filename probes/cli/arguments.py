"""The argument parser, built from the modules in `commands`."""

import argparse
import ast
import importlib
import pkgutil
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from probes.cli import commands
from probes.envs import InputError
from probes.system.version import VERSION


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Print one message, as for all other bad input, without the usage before it."""
        self.exit(2, f"{self.prog}: {message}. See `{self.prog} --help`.\n")


class _RaisingParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{self.prog}: {message}.")


def parse_call(command: str, paths: Sequence[str], flags: Mapping[str, Any]) -> argparse.Namespace:
    """The arguments of a call from Python. A list or a map repeats its flag."""
    words = []
    for key, value in flags.items():
        flag = f"--{key.replace('_', '-')}"
        if isinstance(value, Mapping):
            value = [f"{column}={cell}" for column, cell in value.items()]
        for each in value if isinstance(value, list | tuple) else [value]:
            if each is not None and each is not False:
                words.append(flag if each is True else f"{flag}={each}")
    parser = _RaisingParser(command, add_help=False, allow_abbrev=False)
    module = importlib.import_module(f"{commands.__name__}.{command}")
    module.add_flags(parser)
    parser.set_defaults(run=module.run)
    return parser.parse_args([*words, *["--"] * bool(paths), *paths])


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = build_parser(argv[0] if argv else "")
    arguments, rest = parser.parse_known_args(argv)
    takes_overrides = isinstance(getattr(arguments, "overrides", None), list)
    if rest and (not takes_overrides or any(word.startswith("-") for word in rest)):
        hint = ". Write settings as key=value" if takes_overrides else ""
        parser.error(f"unrecognized arguments: {' '.join(rest)}{hint}")
    if takes_overrides:
        arguments.overrides += rest  # argparse leaves over the overrides that follow a flag.
    return arguments


def complete_line(line: str) -> None:
    """Answer a shell that asks how `line` may go on, and exit."""
    import argcomplete

    _, chosen, *_ = [*line.split(), "", ""]
    argcomplete.autocomplete(build_parser(chosen), always_complete_options=False)


def build_parser(chosen: str | None = None) -> argparse.ArgumentParser:
    """With `chosen`, only that command's module is imported, which is much faster."""
    parser = _Parser(
        prog="manipaudit", description="What does a manipulation benchmark's score prove?"
    )
    parser.add_argument("--version", action="version", version=VERSION)
    _add_commands(parser, commands, chosen)
    return parser


def _add_commands(parser: argparse.ArgumentParser, package: ModuleType, chosen: str | None) -> None:
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for _, name, is_group in pkgutil.iter_modules(package.__path__):
        if chosen not in (None, name):
            file = Path(package.__path__[0], f"{name}/__init__.py" if is_group else f"{name}.py")
            subparsers.add_parser(name, help=_docstring_of(file))
            continue
        module = importlib.import_module(f"{package.__name__}.{name}")
        command = subparsers.add_parser(
            name,
            help=module.__doc__,
            description=module.__doc__,
            epilog=getattr(module, "EPILOG", None),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        if is_group:
            _add_commands(command, module, None)
        else:
            command.add_argument("--json", action="store_true", help="print the result as JSON")
            command.set_defaults(command=name, run=module.run)
            module.add_flags(command)


@cache
def _docstring_of(file: Path) -> str | None:
    return ast.get_docstring(ast.parse(file.read_bytes()))
