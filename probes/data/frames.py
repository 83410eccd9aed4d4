"""Camera frames, and the ways in which another project may have flipped them."""

from typing import Literal

import numpy as np
import numpy.typing as npt

Frames = npt.NDArray[np.uint8]
Flip = Literal["none", "vertical", "horizontal", "both"]


def flipped(frames: Frames, flip: Flip) -> Frames:
    """Flip (..., height, width, 3) frames. `both` rotates them by 180 degrees."""
    axes = {"none": (), "vertical": (-3,), "horizontal": (-2,), "both": (-3, -2)}
    return np.flip(frames, axes[flip])
