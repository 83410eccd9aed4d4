"""The user's own source files that some modules import, found without running any of them."""

import dis
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType

_OURS = Path(__file__).parent.parent
# Installed packages are left out: there are thousands of files, and nobody edits them.
_NOT_THE_USERS = [
    *(_OURS, _OURS.with_name("envs"), Path(sysconfig.get_path("stdlib"))),
    *map(Path, [*site.getsitepackages(), site.getusersitepackages()]),
]


def is_users_module(name: str | None) -> bool:
    return name == "__main__" or _is_users_file(
        getattr(sys.modules.get(name or ""), "__file__", None)
    )


def imported_files(modules: Iterable[str]) -> dict[str, Path]:
    """These modules and all that they import, even within a function. Not the main script."""
    files: dict[str, Path] = {}
    waiting = [name for name in modules if name != "__main__" and is_users_module(name)]
    seen = set(waiting)
    while waiting:
        file = _find(name := waiting.pop())[0]
        if file and _is_users_file(file):
            files[name] = Path(file)
            new = set(_imports_of(name, files[name])) - seen - {"__main__"}
            seen |= new
            waiting += new
    return files


@cache
def _is_users_file(file: str | None) -> bool:
    is_source = isinstance(file, str) and file.endswith(".py")
    return is_source and not any(map(Path(file or "").is_relative_to, _NOT_THE_USERS))


def _find(name: str) -> tuple[str | None, list[str]]:
    """A module's file, and the folders of its submodules."""
    if module := sys.modules.get(name):
        attributes = getattr(module, "__dict__", {})
        return attributes.get("__file__"), list(attributes.get("__path__", ()))
    parent, _, last = name.rpartition(".")
    spec = PathFinder.find_spec(last, _find(parent)[1] if parent else None)
    return (spec.origin, list(spec.submodule_search_locations or ())) if spec else (None, [])


def _imports_of(name: str, file: Path) -> Iterator[str]:
    package = name if file.stem == "__init__" else name.rpartition(".")[0]
    if parent := name.rpartition(".")[0]:
        yield parent
    with suppress(ImportError, OSError, SyntaxError, ValueError):
        code = compile(file.read_bytes(), file, "exec", dont_inherit=True)
        for module, members in _import_statements(code):
            yield (base := resolve_name(module, package))
            yield from (f"{base}.{member}" for member in members)


def _import_statements(code: CodeType) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each imported module, with its leading dots, and the names that are taken from it.

    It reads bytecode, because Python 3.11.7's `ast.parse` can fail if another thread calls it too,
    as the formatting of a policy's traceback does.
    """
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            yield "." * level.argval + step.argval, members.argval or ()
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _import_statements(constant)
