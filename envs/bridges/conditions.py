"""The bridges' conditions."""

from __future__ import annotations

from ..conditions import ConditionTable
from ..episode import Episode
from ..errors import SetupError

# A start is the seed for the environment's `reset`.
GYMNASIUM: ConditionTable[[], int] = ConditionTable()
# A start is the class's `episode_idx`.
VLA_EVAL: ConditionTable[[], int] = ConditionTable()


@GYMNASIUM.add("official", "Upstream's own starts", paired=True, overfitting=None)
def counted_seed(episode: Episode) -> int:
    return episode.seed + episode.index if episode.split == "test" else fresh_seed(episode)


@GYMNASIUM.add("fresh", "Other seeds", paired=False, overfitting="sample")
def fresh_seed(episode: Episode) -> int:
    return episode.derive_seed("start") % 2**31


@VLA_EVAL.add("official", "Upstream's own starts", paired=True, overfitting=None)
def episode_index(episode: Episode) -> int:
    if episode.split != "test" or episode.seed:
        raise SetupError(
            "vla-eval's classes have a single sequence of starts. Leave out split= and "
            "benchmark.seed=, and give a seed in benchmark.bridge.arguments."
        )
    return episode.index
