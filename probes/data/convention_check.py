"""Checking a demo's first step against the simulator's, as other people's conventions vary."""

from collections.abc import Sequence
from typing import get_args

import numpy as np
import numpy.typing as npt
from PIL import Image

from probes.data.config import Flip
from probes.data.readers.base import Frames, flipped

_THUMBNAIL = (32, 32)
# Another flip is believed only if it leaves under this share of the unlikeness.
_CLEARLY_BETTER = 0.7
# In metres or radians. Starts differ by far less, and other representations by far more.
_MOST_DIFFERENCE = 1.0
_QUATERNION = ("qx", "qy", "qz", "qw")


def better_flip(
    frames: Sequence[Frames], applied: Flip, simulated: Sequence[Frames]
) -> Flip | None:
    """The flip that should replace the one `applied` to each camera's frame, if any."""

    def unlikeness(flip: Flip) -> float:
        tried = (flipped(flipped(frame, applied), flip) for frame in frames)
        pairs = zip(map(_thumbnail, tried), map(_thumbnail, simulated), strict=True)
        return sum(float(np.square(ours - theirs).mean()) for ours, theirs in pairs)

    best: Flip = min(get_args(Flip), key=unlikeness)
    return best if unlikeness(best) < _CLEARLY_BETTER * unlikeness(applied) else None


def is_same_proprioception(
    recorded: npt.ArrayLike, simulated: npt.ArrayLike, labels: Sequence[str]
) -> bool:
    """A quaternion may have either sign, and that of a hand pointing down flips with any noise."""
    negated = np.where(np.isin(labels, _QUATERNION), np.negative(recorded), recorded)
    return any(
        np.allclose(v, simulated, rtol=0, atol=_MOST_DIFFERENCE) for v in (recorded, negated)
    )


def _thumbnail(frame: Frames) -> npt.NDArray[np.float64]:
    """Standardised, so that another renderer's brightness and contrast do not count."""
    small = np.asarray(Image.fromarray(frame).resize(_THUMBNAIL, Image.Resampling.BOX), np.float64)
    centred: npt.NDArray[np.float64] = small - small.mean(axis=(0, 1))
    return centred / (float(centred.std()) or 1.0)
