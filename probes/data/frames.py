"""Flipping, cropping and resizing camera frames."""

from typing import Literal

import numpy as np
import numpy.typing as npt
from PIL import Image

Frames = npt.NDArray[np.uint8]
Flip = Literal["none", "vertical", "horizontal", "both"]


def resized(frame: Frames, size: int | None) -> Frames:
    """A (size, size, 3) frame, with the filter of a model that has `antialias`."""
    if size is None:
        return frame
    return np.asarray(Image.fromarray(frame).resize((size, size), Image.Resampling.BILINEAR))


def flipped(frames: Frames, flip: Flip) -> Frames:
    """Flip (..., height, width, 3) frames. `both` rotates them by 180 degrees."""
    axes = {"none": (), "vertical": (-3,), "horizontal": (-2,), "both": (-3, -2)}
    return np.flip(frames, axes[flip])


def centre_crop(frame: Frames, area: float) -> Frames:
    """The middle of a frame, with this share of its area, enlarged to the frame's size."""
    height, width, _ = frame.shape
    left, top = ((1 - area**0.5) * side / 2 for side in (width, height))
    box = (left, top, width - left, height - top)
    return np.asarray(
        Image.fromarray(frame).resize((width, height), Image.Resampling.BILINEAR, box)
    )
