"""CALVIN's conditions. Episode k has the same symbolic state under all of them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..conditions import ConditionTable
from ..episode import Episode
from . import chains
from .subtasks import State


@dataclass(frozen=True)
class Start:
    """The simulator takes the first of `scenes` whose blocks stay still and apart.

    Without `scenes`, it takes the official scene of `state`.
    """

    state: State
    chain: chains.Chain
    scenes: Iterator[chains.Vector] | None = None


CONDITIONS: ConditionTable[[], Start] = ConditionTable()


@CONDITIONS.add(
    "official", "The 1000 official chains", paired=True, overfitting=None, test_starts=chains.CHAINS
)
def official(episode: Episode) -> Start:
    if episode.split != "test":
        return fresh(episode)
    return Start(chains.official_state(episode.index), chains.official_chain(episode.index))


@CONDITIONS.add(
    "fresh",
    "Other chains from the same generator, over the same starts",
    paired=False,
    overfitting="sample",
)
def fresh(episode: Episode) -> Start:
    state = chains.official_state(episode.index)
    return Start(state, next(chains.draw_chains(state, episode.stream("chain"))))


@CONDITIONS.add(
    "resampled_pose",
    "The official chains, with the blocks on the table redrawn as in training",
    paired=True,
    overfitting="distribution",
    test_starts=chains.CHAINS,
)
def resampled_pose(episode: Episode) -> Start:
    start = official(episode.under("official"))
    return replace(start, scenes=chains.resampled_scenes(start.state, episode))
