"""The argument parser, built from the modules in `commands`."""

import argparse
import ast
import importlib
import pkgutil
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import NoReturn

from probes.cli import commands
from probes.system.version import VERSION


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Print one message, as for all other bad input, without the usage before it."""
        self.exit(2, f"{self.prog}: {message}. See `{self.prog} --help`.\n")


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
            subparsers.add_parser(name, help=ast.get_docstring(ast.parse(file.read_bytes())))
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
