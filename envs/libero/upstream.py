"""The `hf-libero` package: importing it without its side effects, and reading its files."""

from __future__ import annotations

import io
import os
import pickle
import sys
import tempfile
import zipfile
from functools import cache
from importlib import import_module
from importlib.metadata import packages_distributions
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from ..gpus import import_robosuite_whatever_the_egl_device
from . import assets
from .tasks import SUITE_OF_TASK


class Blueprint(NamedTuple):
    """All that a scene is built from. `package` is LIBERO's or a fork's, and must be loaded."""

    package: str
    task: str
    bddl: Path
    init_states: Path
    robot: str = "Panda"
    options: tuple[tuple[str, Any], ...] = ()  # For a fork's environment.


def load_robosuite() -> None:
    # Without this module robosuite logs to a fixed path in /tmp, which another user may own.
    sys.modules["robosuite.macros_private"] = ModuleType("robosuite.macros_private")
    import_robosuite_whatever_the_egl_device()


@cache
def load_package() -> Any:
    """Import `libero.libero`, with no prompt and nothing written outside a temporary folder."""
    load_robosuite()
    # Without a config file, LIBERO asks for a path on the terminal and writes to the home folder.
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "config.yaml").write_text("{}")
        os.environ["LIBERO_CONFIG_PATH"] = folder
        import libero.libero as package
    package.get_libero_path = package.get_default_path_dict().__getitem__  # It rereads the config.
    # It ignores the config's `assets` key.
    package._assets_path_cache = os.environ[assets.VARIABLE]
    return package


def prepare_for_other_tools() -> None:
    """Set up `hf-libero` for another tool's code, unless the user has a LIBERO config of theirs."""
    is_ours = "hf_libero" in [
        n.replace("-", "_") for n in packages_distributions().get("libero", ())
    ]
    home_config = Path.home() / ".libero" / "config.yaml"
    if not is_ours or "libero.libero" in sys.modules:
        return
    if "LIBERO_CONFIG_PATH" not in os.environ and not home_config.exists():
        os.environ.update(assets.fetch_assets())
        load_package()
    elif assets.VARIABLE in os.environ:
        package: Any = import_module("libero.libero")
        package._assets_path_cache = assets.fetch_assets()[assets.VARIABLE]


def blueprint_of(task: str) -> Blueprint:
    """A task of `hf-libero` itself."""
    folder = Path(load_package().__file__).parent
    return find_blueprint(folder, task, f"{SUITE_OF_TASK[task]}/{task}")


def find_blueprint(folder: Path, task: str, stem: str) -> Blueprint:
    """`folder` is a package such as libero/libero, and `stem` a path within its task files."""
    bddl, states = f"bddl_files/{stem}.bddl", f"init_files/{stem}.pruned_init"
    return Blueprint(package_name(folder), task, folder / bddl, folder / states)


def package_name(folder: Path) -> str:
    return f"{folder.parent.name}.{folder.name}"


def read_states(path: Path) -> npt.NDArray[np.float64]:
    """(states, values): time, joint positions and velocities. They say nothing of the fixtures."""
    # These are torch files of numpy arrays, which torch's safe loader refuses.
    with zipfile.ZipFile(path) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith("/data.pkl"))
        states = np.asarray(_ArrayUnpickler(io.BytesIO(archive.read(name))).load(), np.float64)
    return np.atleast_2d(states) if states.size else states


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) in {("numpy", "ndarray"), ("numpy", "dtype"), ("_codecs", "encode")}:
            return super().find_class(module, name)
        if name == "_reconstruct":  # Its module's name changed with numpy 2.
            return np.empty(0).__reduce__()[0]
        raise pickle.UnpicklingError(f"{module}.{name} has no place in a file of init states")
