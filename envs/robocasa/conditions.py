"""RoboCasa's conditions. A start is the seed from which upstream builds a kitchen."""

from __future__ import annotations

from ..conditions import ConditionTable
from ..episode import Episode

CONDITIONS: ConditionTable[[], int] = ConditionTable()


@CONDITIONS.add(
    "official", "Draws from RoboCasa's evaluation scenes and objects", paired=True, overfitting=None
)
def official(episode: Episode) -> int:
    """Upstream has no fixed list of starts."""
    return fresh(episode)


@CONDITIONS.add("fresh", "Other draws from the same", paired=False, overfitting="sample")
def fresh(episode: Episode) -> int:
    return episode.derive_seed("start") % 2**32
