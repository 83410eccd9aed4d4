"""RoboTwin's conditions. Each gives the first seed of a range, which no other one shares.

Episode k starts from the k-th seed of that range that the expert solves.
"""

from __future__ import annotations

from ..conditions import ConditionTable
from ..episode import Episode
from ..errors import SetupError

_SEED_SPACING = 100_000
_RANGE_SPACING = 500_000_000  # Eight ranges fit in numpy's 32-bit seeds.
_MAX_SEED = _RANGE_SPACING // _SEED_SPACING - 2

CONDITIONS: ConditionTable[[], int] = ConditionTable()


@CONDITIONS.add("official", "The first seeds that the expert solves", paired=True, overfitting=None)
def official(episode: Episode) -> int:
    return _first_seed(episode, {"test": 0, "validation": 1, "train": 2})


@CONDITIONS.add(
    "fresh", "Seeds that the expert solves, from another range", paired=False, overfitting="sample"
)
def fresh(episode: Episode) -> int:
    # `proximity` draws from the split `independent`.
    return _first_seed(episode, {"test": 3, "validation": 4, "train": 5, "independent": 6})


def _first_seed(episode: Episode, range_of_split: dict[str, int]) -> int:
    """Range 0 is upstream's test. No range meets the seeds of its demos, which count from 0."""
    if not 0 <= episode.seed <= _MAX_SEED:
        raise SetupError(f"RoboTwin needs a benchmark.seed from 0 to {_MAX_SEED}.")
    return _SEED_SPACING * (1 + episode.seed) + _RANGE_SPACING * range_of_split[episode.split]
