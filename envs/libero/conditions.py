"""LIBERO's conditions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..conditions import ConditionTable
from ..episode import Episode

if TYPE_CHECKING:
    from .starts import Start, Starts

CONDITIONS: ConditionTable[[Starts], Start] = ConditionTable()


@CONDITIONS.add(
    "official", "LIBERO's 50 init states", paired=True, overfitting=None, test_starts=50
)
def official(episode: Episode, starts: Starts) -> Start:
    return starts.official(episode.index) if episode.split == "test" else starts.sample(episode)


@CONDITIONS.add(
    "fresh", "New states from LIBERO's own reset", paired=False, overfitting="sample", episodes=250
)
def fresh(episode: Episode, starts: Starts) -> Start:
    return starts.sample(episode)


@CONDITIONS.add(
    "under_way",
    "The official starts, after the scripted expert's first 5 to 20 steps",
    paired=True,
    overfitting="distribution",
    test_starts=50,
)
def under_way(episode: Episode, starts: Starts) -> Start:
    """Every official start has the hand at rest near one place, while demos pass through many."""
    start = official(episode.under("official"), starts)
    return start._replace(expert_steps=episode.stream("start").randint(5, 21))
