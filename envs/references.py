"""Comparing a known scene with its reference, for `doctor`. Each check lists what is wrong."""

from __future__ import annotations

import numpy as np
import numpy.typing as npt

from .progress import Image

_COLOUR_TOLERANCE = 3.0  # Of 255.
_PLACE_TOLERANCE = 0.001  # Metres.


def check_colour(frame: Image, reference: tuple[float, ...]) -> list[str]:
    colour = frame.mean(axis=(0, 1))
    if np.allclose(colour, reference, rtol=0, atol=_COLOUR_TOLERANCE):
        return []
    return [f"a frame's mean colour is {colour.round(1)}, not {reference}"]


def check_place(
    name: str, place: npt.NDArray[np.float64], reference: tuple[float, ...]
) -> list[str]:
    if np.allclose(place, reference, rtol=0, atol=_PLACE_TOLERANCE):
        return []
    return [f"the {name} settles at {place.round(4)}, not at {reference}"]
