"""What the two bridges share. Neither sees more of a state than upstream's observation."""

from __future__ import annotations

import random
import sys
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypedDict

import numpy as np
import numpy.typing as npt

from ..episode import Episode
from ..errors import SetupError
from ..progress import Floats, Image
from ..simulator import Simulator

Arrays = dict[str, npt.NDArray[Any]]

_ENGINES = ("mujoco", "robosuite", "sapien", "mani_skill", "pybullet", "pymunk", "numpy")


class Facts(TypedDict):
    """A protocol in plain values. Each of `actions` is a label and its two bounds."""

    tasks: list[tuple[str, str, int]]
    cameras: list[tuple[str, int, int]]
    proprioception: list[str]
    actions: list[tuple[str, float, float]]
    control_hz: float
    test_starts: int | None


BLANK = Facts(tasks=[], cameras=[], proprioception=[], actions=[], control_hz=1, test_starts=None)


class BridgedSimulator(Simulator):
    """A subclass keeps `_arrays` (upstream's whole last observation) and `_done` up to date."""

    _arrays: Arrays
    _done = False

    @abstractmethod
    def inspect(self) -> Facts:
        """Start an episode, and find out what the protocol is."""

    def render(self, camera: str) -> Image:
        return np.ascontiguousarray(self._arrays[camera])

    def physical_state(self) -> npt.NDArray[np.float64]:
        return joined(self._arrays).astype(np.float64)

    def has_failed(self) -> bool:
        return self._done


def flattened(value: Any, key: str = "") -> Arrays:
    """The numbers in an observation, under keys such as `pixels/top`."""
    if isinstance(value, Mapping):
        parts = (flattened(part, f"{key}/{name}".lstrip("/")) for name, part in value.items())
        return {name: array for part in parts for name, array in part.items()}
    array = np.array(value)
    return {key or "observation": array} if array.dtype.kind in "biuf" else {}


def is_image(array: npt.NDArray[Any]) -> bool:
    return array.dtype == np.uint8 and array.ndim == 3 and array.shape[2] == 3


def joined(arrays: Arrays, dtype: Any = np.float64) -> Floats:
    return np.concatenate([[], *(array.ravel() for array in arrays.values())]).astype(dtype)


def labels_of(arrays: Arrays) -> list[str]:
    return [f"{key}_{index}" for key, array in arrays.items() for index in range(array.size)]


def seed_globals(episode: Episode | None) -> None:
    """Many environments draw from the global generators, whatever seed they are given."""
    seed = episode.derive_seed("start") % 2**32 if episode else 0
    random.seed(seed)
    np.random.seed(seed)


def versions(*modules: str) -> dict[str, str]:
    """The versions of the packages that hold these modules, and of any physics engines."""
    from importlib.metadata import packages_distributions, version

    distributions = packages_distributions()
    used = [*(module.partition(".")[0] for module in modules), *_ENGINES]
    return {
        name: version(name) for module in sorted(used) for name in distributions.get(module, ())
    }


@contextmanager
def building(target: str) -> Iterator[None]:
    """Report a target that cannot start as the user's error, so that it is not retried."""
    try:
        yield
    except SetupError:
        raise
    except Exception as error:
        raise SetupError(
            f"{target} does not start ({type(error).__name__}: {error}). Check its name and "
            f"benchmark.bridge.arguments, and that it runs by itself in {sys.executable}."
        ) from error
