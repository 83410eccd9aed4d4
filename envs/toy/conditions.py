"""The toy's conditions. Lengths are in metres."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import numpy.typing as npt

from ..conditions import ConditionTable
from ..episode import Episode

Layout = npt.NDArray[np.float64]  # (3, 2): the x and y of the red, green and blue block.

LAYOUTS = 20

_MIDDLE = 0.11  # Half the side of the square that the official layouts fill.
_FAR_EDGE = (0.15, 0.17)
_MIN_DISTANCE = 0.07
_JITTER = 0.0025


@dataclass(frozen=True)
class Start:
    """The expert takes `expert_steps` from the layout before the policy takes over."""

    layout: Layout
    expert_steps: int = 0


def _scatter(episode: Episode, y_range: tuple[float, float]) -> Layout:
    stream = episode.stream("start")
    while True:
        layout = stream.uniform((-_MIDDLE, y_range[0]), (_MIDDLE, y_range[1]), (3, 2))
        if np.linalg.norm(layout - np.roll(layout, 1, axis=0), axis=1).min() >= _MIN_DISTANCE:
            return layout


CONDITIONS: ConditionTable[[], Start] = ConditionTable()


@CONDITIONS.add(
    "official", "The blocks anywhere in the middle of the table", paired=True, overfitting=None
)
def official(episode: Episode) -> Start:
    return Start(_scatter(episode, (-_MIDDLE, _MIDDLE)))


@CONDITIONS.add("fresh", "Other layouts of the same kind", paired=False, overfitting="sample")
def fresh(episode: Episode) -> Start:
    return official(episode)  # The episode's random stream differs for each condition.


@CONDITIONS.add(
    "under_way",
    "The official layouts, after the expert's first 1 to 3 steps",
    paired=True,
    overfitting="distribution",
)
def under_way(episode: Episode) -> Start:
    layout = official(episode.under("official")).layout
    return Start(layout, expert_steps=episode.stream("start").randint(1, 4))


@CONDITIONS.add(
    "jittered",
    "The official layouts in turn, with each block moved by up to 2.5 mm",
    paired=False,
    overfitting=None,
    layouts=LAYOUTS,
)
def jittered(episode: Episode) -> Start:
    test = replace(episode, condition="official", split="test", index=episode.index % LAYOUTS)
    return Start(official(test).layout + episode.stream("start").uniform(-_JITTER, _JITTER, (3, 2)))


@CONDITIONS.add("far", "The blocks along the far edge of the table", paired=False, overfitting=None)
def far(episode: Episode) -> Start:
    return Start(_scatter(episode, _FAR_EDGE))
