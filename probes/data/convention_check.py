"""Compares a demo's first step with the simulator's, as data sets differ in their conventions."""

from collections.abc import Sequence
from typing import get_args

import numpy as np
import numpy.typing as npt
from PIL import Image

from probes.data.frames import Flip, Frames, flipped

_THUMBNAIL = (32, 32)
# Another flip is suggested only if its pixel error is below this fraction of the current one.
_CLEARLY_BETTER = 0.7
# In metres or radians. Two starts differ by far less, and two representations by far more.
_TOLERANCE = 1.0
_QUATERNION = ("qx", "qy", "qz", "qw")


def better_flip(
    frames: Sequence[Frames], applied: Flip, simulated: Sequence[Frames]
) -> Flip | None:
    """A flip that matches the simulator clearly better than the one already `applied`, if any.

    `frames` and `simulated` have one (height, width, 3) frame for each camera.
    """

    def pixel_error(flip: Flip) -> float:
        tried = (flipped(flipped(frame, applied), flip) for frame in frames)
        pairs = zip(map(_thumbnail, tried), map(_thumbnail, simulated), strict=True)
        return sum(float(np.square(demo - simulator).mean()) for demo, simulator in pairs)

    best: Flip = min(get_args(Flip), key=pixel_error)
    return best if pixel_error(best) < _CLEARLY_BETTER * pixel_error(applied) else None


def is_same_proprioception(
    recorded: npt.ArrayLike, simulated: npt.ArrayLike, labels: Sequence[str]
) -> bool:
    """Whether two state vectors seem to use the same representation.

    A quaternion may have either sign: for a hand that points down, any noise flips it.
    """
    negated = np.where(np.isin(labels, _QUATERNION), np.negative(recorded), recorded)
    return any(np.allclose(v, simulated, rtol=0, atol=_TOLERANCE) for v in (recorded, negated))


def _thumbnail(frame: Frames) -> npt.NDArray[np.float64]:
    """A small copy, standardised so that the renderer's brightness and contrast do not matter."""
    small = np.asarray(Image.fromarray(frame).resize(_THUMBNAIL, Image.Resampling.BOX), np.float64)
    centred: npt.NDArray[np.float64] = small - small.mean(axis=(0, 1))
    return centred / (float(centred.std()) or 1.0)
