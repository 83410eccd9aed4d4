"""Where the toy's three blocks start. A layout is their (3, 2) positions, in metres."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import numpy.typing as npt

from ..episode import Episode

Layout = npt.NDArray[np.float64]

LAYOUTS = 20

_MIDDLE = 0.11  # Half the side of the square that the official layouts fill.
_FAR_EDGE = (0.15, 0.17)
_LEAST_DISTANCE = 0.07
_JITTER = 0.0025


def in_the_middle(episode: Episode) -> Layout:
    return _scatter(episode, (-_MIDDLE, _MIDDLE))


def along_the_far_edge(episode: Episode) -> Layout:
    return _scatter(episode, _FAR_EDGE)


def beside_the_test(episode: Episode) -> Layout:
    test = replace(episode, condition="official", split="test", index=episode.index % LAYOUTS)
    return in_the_middle(test) + episode.stream("start").uniform(-_JITTER, _JITTER, (3, 2))


def _scatter(episode: Episode, y_range: tuple[float, float]) -> Layout:
    stream = episode.stream("start")
    while True:
        layout = stream.uniform((-_MIDDLE, y_range[0]), (_MIDDLE, y_range[1]), (3, 2))
        if np.linalg.norm(layout - np.roll(layout, 1, axis=0), axis=1).min() >= _LEAST_DISTANCE:
            return layout
