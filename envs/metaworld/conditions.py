"""MetaWorld's conditions. Lengths are in metres."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..conditions import ConditionTable
from ..episode import Episode

if TYPE_CHECKING:
    from .scene import Layout, Scene

LAYOUTS = 50

_JITTER = 0.0025
_FAR = 0.04
_MAX_SLIDE = 0.2


@dataclass(frozen=True)
class Start:
    """The expert takes `expert_steps` from the layout before the policy takes over.

    `off_range` says that the layout may lie outside the range that upstream draws from.
    """

    layout: Layout
    expert_steps: int = 0
    off_range: bool = False


CONDITIONS: ConditionTable[[Scene], Start] = ConditionTable()


@CONDITIONS.add(
    "official", "The layouts of metaworld.MT1(task, seed)", paired=True, overfitting=None
)
def official(episode: Episode, scene: Scene) -> Start:
    if episode.split != "test":
        return fresh(episode, scene)
    return Start(scene.official_layouts(episode.index + 1)[-1])


@CONDITIONS.add(
    "fresh", "Other layouts from the same generator", paired=False, overfitting="sample"
)
def fresh(episode: Episode, scene: Scene) -> Start:
    return Start(scene.draw_layout(episode.stream("start").uniform))


@CONDITIONS.add(
    "under_way",
    "The official layouts, after the expert's first 4 to 12 steps",
    paired=True,
    overfitting="distribution",
)
def under_way(episode: Episode, scene: Scene) -> Start:
    """Every official start has the hand at rest in one place, while demos pass through many."""
    layout = official(episode.under("official"), scene).layout
    return Start(layout, expert_steps=episode.stream("start").randint(4, 13))


@CONDITIONS.add(
    "jittered",
    "The official layouts in turn, with each place moved by up to 2.5 mm",
    paired=False,
    overfitting=None,
    layouts=LAYOUTS,
)
def jittered(episode: Episode, scene: Scene) -> Start:
    stream = episode.stream("start")
    layout = scene.official_layouts(LAYOUTS)[episode.index % LAYOUTS]

    def propose(low: Layout, high: Layout, size: int) -> Layout:
        return np.asarray(layout + stream.uniform(-_JITTER, _JITTER, size) * (high > low))

    return Start(scene.draw_layout(propose), off_range=True)


@CONDITIONS.add(
    "far",
    "The generator's layouts, slid sideways to at least 4 cm from every official one",
    paired=False,
    overfitting=None,
)
def far(episode: Episode, scene: Scene) -> Start:
    """The official layouts fill most tasks' ranges, so a far one has to lie outside the range."""
    stream = episode.stream("start")
    test_layouts = scene.official_layouts(LAYOUTS)

    def propose(low: Layout, high: Layout, size: int) -> Layout:
        while True:
            layout = stream.uniform(low, high, size)
            layout[::3] += stream.uniform(-_MAX_SLIDE, _MAX_SLIDE)
            mean_squares = np.square(test_layouts - layout).sum(axis=1) / len(layout[::3])
            if mean_squares.min() >= _FAR**2:
                return layout

    return Start(scene.draw_layout(propose), off_range=True)
