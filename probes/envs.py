"""Our `envs` package, even where the user's own `envs` comes first on the path.

Robot-learning projects often have a folder of that name, so the rest of `probes` imports from here.
"""

import importlib
import importlib.machinery
import runpy
import sys
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

BOOT_SCRIPT = Path(__file__).resolve().parent.parent / "envs" / "boot.py"


def _load() -> ModuleType:
    if "envs" in sys.modules:
        origin = getattr(sys.modules["envs"], "__file__", None)
    else:
        origin = getattr(importlib.machinery.PathFinder.find_spec("envs"), "origin", None)
    if origin and Path(origin).resolve().parent == BOOT_SCRIPT.parent:
        return importlib.import_module("envs")
    package: ModuleType = runpy.run_path(str(BOOT_SCRIPT))["load"]()
    return package


_package = _load()

if TYPE_CHECKING:
    from envs import *  # noqa: F403
    from envs import HASH_DIGITS as HASH_DIGITS
    from envs import HASH_STRIDE as HASH_STRIDE
    from envs import is_plugin as is_plugin
    from envs import video_stride as video_stride
    from envs import wire as wire
else:
    _PRIVATE = ("HASH_DIGITS", "HASH_STRIDE", "is_plugin", "video_stride", "wire")
    globals().update({name: getattr(_package, name) for name in [*_package.__all__, *_PRIVATE]})
