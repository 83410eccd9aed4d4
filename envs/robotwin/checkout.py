"""RoboTwin's checkout, which is not a package: finding it, and making it importable in a worker."""

from __future__ import annotations

import hashlib
import importlib
import os
import sys
from pathlib import Path

from ..errors import SetupError

VARIABLE = "MANIPAUDIT_ROBOTWIN"
SEEDS_VARIABLE = "MANIPAUDIT_ROBOTWIN_SEEDS"
ADVICE = (
    "Install https://github.com/RoboTwin-Platform/RoboTwin and its assets by its instructions, "
    f"into another Python with msgpack. Set {VARIABLE} to its checkout, and give that Python as "
    "benchmark.python=PATH."
)

_NEEDED = (
    "envs/_base_task.py",
    "description/utils",
    "assets/embodiments",
    "assets/objects",
    "assets/background_texture",
)
# Not all of `envs`, where upstream's instructions also put cuRobo's source.
_CODE = ("envs/*.py", "envs/camera/*.py", "envs/robot/*.py", "envs/utils/*.py")


def find_folders() -> dict[str, str]:
    """The checkout and the folder of solved seeds, as the workers' environment variables."""
    from platformdirs import user_cache_path  # Workers never call this, and need not have it.

    if not os.environ.get(VARIABLE):
        raise SetupError(f"{VARIABLE} is not set. {ADVICE}")
    checkout = _absolute(os.environ[VARIABLE])
    for name in _NEEDED:
        if not (checkout / name).exists():
            raise SetupError(
                f"RoboTwin's checkout is incomplete: {checkout} has no {name}. {ADVICE}"
            )
    cache = Path(os.environ.get("MANIPAUDIT_CACHE") or user_cache_path("manipaudit"))
    seeds = _absolute(os.environ.get(SEEDS_VARIABLE) or cache / "robotwin-seeds")
    return {VARIABLE: str(checkout), SEEDS_VARIABLE: str(seeds)}


def enter() -> str:
    """Change to the checkout's folder, import its `envs`, and return a digest of its code."""
    checkout = Path(os.environ[VARIABLE])
    os.chdir(checkout)  # It opens its assets by relative paths, some of them on import.
    sys.path[:0] = [str(checkout), str(checkout / "description" / "utils")]
    try:
        imported = importlib.import_module("envs").__file__
        if imported != str(checkout / "envs" / "__init__.py"):
            raise ImportError(f"its name `envs` is taken by {imported}")
        importlib.import_module("envs._base_task")
    except (ImportError, OSError) as error:
        raise SetupError(f"RoboTwin cannot be imported ({error}). {ADVICE}") from error
    files = sorted(path for pattern in _CODE for path in checkout.glob(pattern))
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in files)).hexdigest()[:16]


def _absolute(path: str | Path) -> Path:
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (Path's raises for ~nobody.)
