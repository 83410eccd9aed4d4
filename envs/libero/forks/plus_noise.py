"""LIBERO-Plus's sensor noise, by its own functions, with random numbers that follow from a seed."""

from __future__ import annotations

import sys
import zlib
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import numpy as np
import PIL.Image

from ...errors import SetupError
from ...simulator import Image

LARGEST_FRAME = 256  # Its fog is one map of this size.

_KINDS = ("motion_blur", "gaussian_blur", "zoom_blur", "fog", "glass_blur")
_SEVERITIES = 10


def restore_old_numpy(module: Any) -> None:
    """numpy 2 has removed two names that upstream's noise uses."""
    removed = {"float_": np.float64, "fromstring": np.frombuffer, "random": np.random}
    module.np = SimpleNamespace(**(vars(np) | removed))


class Noise:
    def __init__(self, package: str) -> None:
        name = f"{package}.envs.env_wrapper"
        sys.modules.pop(name, None)  # It was left out when the fork was loaded.
        try:
            self._upstream: Any = import_module(name)
        except ImportError as error:
            raise SetupError(
                f"LIBERO-Plus's noise cannot be loaded ({str(error).splitlines()[0]}). Install "
                f"ImageMagick's MagickWand library, and run: {sys.executable} -m pip install "
                "scikit-image wand"
            ) from error
        restore_old_numpy(self._upstream)

    def add(self, frame: Image, level: int, seed: str) -> Image:
        """`level` runs from 1 to 50. Upstream's frames are rotated by 180° from ours."""
        kind, severity = divmod(level - 1, _SEVERITIES)
        np.random.seed(zlib.crc32(seed.encode()))
        theirs = PIL.Image.fromarray(frame[::-1, ::-1])
        noisy = getattr(self._upstream, _KINDS[kind])(theirs, severity + 1)
        return np.ascontiguousarray(noisy[::-1, ::-1], np.uint8)
