"""What the readers of HDF5 files share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np

from probes.data.readers.base import reading, require_size
from probes.envs import InputError


def find_files(root: Path, depth: int) -> list[Path]:
    """`root` itself, or the files in it and up to `depth` folders down."""
    patterns = (f"{'*/' * level}*.hdf5" for level in range(depth + 1))
    found = [root] if root.is_file() else [path for p in patterns for path in root.glob(p)]
    # macOS leaves a `._NAME` beside each file that it copies.
    return sorted(path for path in found if path.suffix == ".hdf5" and path.name[:2] != "._")


@contextmanager
def opened(path: Path) -> Iterator[h5py.File]:
    # A damaged value may overflow a float32. It is refused later, with no warning before that.
    with reading(path), np.errstate(all="ignore"), h5py.File(path, "r", locking=False) as file:
        yield file


def only_file(paths: Sequence[Path]) -> Path:
    if len(paths) > 1:
        raise InputError(
            f"Both {paths[0]} and {paths[1]} hold demos of one task. "
            "Give data.path a folder that has only one of them."
        )
    return paths[0]


def require_columns(place: str, demo: h5py.Group, keys: Sequence[str], benchmark: str) -> None:
    """Refuse a demo that lacks one of `keys` or is too large, before any of it is read."""
    if absent := [key for key in keys if key not in demo]:
        raise InputError(
            f"{place} has no {absent[0]}. Give files in {benchmark}'s layout, and name other "
            "cameras with data.cameras."
        )
    require_size(place, sum(demo[key].nbytes for key in keys))
