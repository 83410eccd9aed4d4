"""Loads this package by path, under a private name, so that a user's own `envs` cannot hide it.

Run as a script, with a socket's file descriptor as its argument, it starts a worker.
"""

import importlib
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType

PRIVATE_NAME = "_manipaudit_envs"
FOLDER = Path(__file__).resolve().parent


def load() -> ModuleType:
    spec = importlib.util.spec_from_file_location(PRIVATE_NAME, FOLDER / "__init__.py")
    assert spec is not None
    assert spec.loader is not None
    package = sys.modules[PRIVATE_NAME] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    return package


if __name__ == "__main__":
    # Python puts a script's folder on the path, where our `metaworld` would hide the real one.
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != FOLDER]
    load()
    importlib.import_module(f"{PRIVATE_NAME}.worker").serve(int(sys.argv[1]))
    os._exit(0)  # Skips the destructors of OpenGL contexts, which fail noisily at shutdown.
