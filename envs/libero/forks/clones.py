"""Finding a user's clone of a fork, and importing it from there."""

from __future__ import annotations

import hashlib
import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from unittest.mock import Mock

from ...errors import SetupError
from ..upstream import load_robosuite, package_name


@dataclass(frozen=True)
class Clone:
    """The environment variable `variable` names its folder."""

    title: str
    variable: str
    repository: str

    @property
    def advice(self) -> str:
        return (
            f"Clone https://github.com/{self.repository}, add the files that its README names, "
            f"and set {self.variable} to that folder."
        )

    def find(self) -> Path:
        """Its inner package, such as libero/libero."""
        if not (given := os.environ.get(self.variable)):
            raise SetupError(f"{self.title} is not set up. {self.advice}")
        root = Path(os.path.expanduser(given)).resolve()  # noqa: PTH111
        packages = [
            *(path.parent for path in root.glob("bddl_files")),
            *(path.parent for path in root.glob("*/*/bddl_files")),
        ]
        if len(packages) != 1:
            raise SetupError(f"{root} is not a clone of {self.title}. {self.advice}")
        if not (packages[0] / "assets" / "scenes").is_dir():
            raise SetupError(f"{packages[0]} has no assets/scenes folder. {self.advice}")
        return packages[0]

    def for_workers(self) -> dict[str, str]:
        return {self.variable: str(self.find())}


def load(folder: Path) -> None:
    """Make a fork's environments importable, under whatever name another package has taken.

    Its own `__init__` is left out, because that prompts on the terminal and writes to the home
    folder. So are its wrappers, which need packages that the environments do not.
    """
    load_robosuite()
    package = package_name(folder)
    for name, path in ((folder.parent.name, folder.parent), (package, folder)):
        sys.modules[name] = ModuleType(name)
        sys.modules[name].__path__ = [str(path)]
    for wrapper in ("env_wrapper", "venv"):
        sys.modules[f"{package}.envs.{wrapper}"] = Mock()


def checksum_of(files: Iterable[Path]) -> str:
    """A hash that is recorded in place of a version, as the forks change without a release."""
    digest = hashlib.sha256()
    for path in sorted(files):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]
