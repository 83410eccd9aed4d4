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
from ...progress import Image

_KINDS = ("motion_blur", "gaussian_blur", "zoom_blur", "fog", "glass_blur")
_SEVERITIES = 10


def restore_old_numpy(module: Any) -> None:
    """numpy 2 has removed two names that upstream's noise uses."""
    removed = {"float_": np.float64, "fromstring": np.frombuffer, "random": np.random}
    module.np = SimpleNamespace(**(vars(np) | removed))


class Noise:
    """The constructor refuses if a package is missing, or frames of this `size` do not work."""

    def __init__(self, package: str, size: int) -> None:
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
        try:  # Its fog is a map of 256 px, and older versions fix other sizes too.
            for level in range(_SEVERITIES, len(_KINDS) * _SEVERITIES + 1, _SEVERITIES):
                self.add(np.indices((size, size, 3)).sum(axis=0).astype(np.uint8), level, "")
        except (IndexError, ValueError) as error:
            raise SetupError(
                f"LIBERO-Plus's noise fails on frames of {size} px. Leave out benchmark.image_size."
            ) from error

    def add(self, frame: Image, level: int, seed: str) -> Image:
        """`level` runs from 1 to 50. Upstream's frames are rotated by 180° from ours."""
        kind, severity = divmod(level - 1, _SEVERITIES)
        np.random.seed(zlib.crc32(seed.encode()))
        theirs = PIL.Image.fromarray(frame[::-1, ::-1])
        noisy = getattr(self._upstream, _KINDS[kind])(theirs, severity + 1)
        return np.ascontiguousarray(noisy[::-1, ::-1], np.uint8)
