"""Many policies in order, and which of them cannot be told apart."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from probes.analysis.matching import Matched, setting_notes
from probes.envs import InputError
from probes.records.table import Table
from probes.stats.difference import Difference
from probes.stats.permutation import holm, is_within
from probes.stats.scores import Scored, scored_by_layout
from probes.system.text import counted

MAX_POLICIES = 100

_Pair = tuple[int, int]  # The positions of the higher policy and of the lower one.


@dataclass(frozen=True)
class RankedPolicy(Scored):
    name: str
    errors: int
    not_told_from: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class RankedPair:
    higher: str
    lower: str
    difference: float
    p: float
    p_adjusted: float
    significant: bool


@dataclass(frozen=True)
class Ranking:
    paired: bool
    top_score: int
    alpha: float
    policies: list[RankedPolicy]
    pairs: list[RankedPair]
    notes: list[str]


def rank(tables: Sequence[Table], paired: bool, alpha: float) -> Ranking:
    """Every pair gets a two-sided exact test, and Holm's correction covers them all."""
    if not 2 <= len(tables) <= MAX_POLICIES:
        raise InputError(
            f"Found {counted(len(tables), 'policy', 'policies')}, and a ranking takes 2 to "
            f"{MAX_POLICIES}. "
            "Give a path for each, or name the column that tells them apart with --policy-column."
        )
    matched, names = Matched(tables, paired), _unique_names(tables)
    policies = [
        RankedPolicy(
            **vars(scored_by_layout(sample.scores, sample.layouts, matched.top_score)),
            name=name,
            errors=int(table.errored.sum()),
        )
        for name, table, sample in zip(names, tables, matched.samples(), strict=True)
    ]
    order = sorted(range(len(tables)), key=lambda index: -(policies[index].score or 0))
    gains = {}
    for higher, lower in itertools.combinations(order, 2):
        gain = matched.difference(lower, higher)
        if gain.candidate < gain.baseline:  # Unpaired, another mix of tasks can reverse the order.
            higher, lower, gain = lower, higher, matched.difference(higher, lower)
        gains[higher, lower] = gain
    p_values = [_two_sided(matched, *pair, gain) for pair, gain in gains.items()]
    at_worst = dict(zip(gains, p_values, strict=True)) | _retest_at_worst(matched, tables, gains)
    pairs = []
    for ((higher, lower), gain), p, adjusted, worst in zip(
        gains.items(),
        p_values,
        holm(p_values).tolist(),
        holm([*at_worst.values()]).tolist(),
        strict=True,
    ):
        if not (significant := bool(is_within(max(adjusted, worst), alpha))):
            policies[higher].not_told_from.append(names[lower])
            policies[lower].not_told_from.append(names[higher])
        gap = round(gain.candidate - gain.baseline, 12)
        pairs.append(RankedPair(names[higher], names[lower], gap, p, adjusted, significant))
    notes = [*matched.notes, *setting_notes(tables)]
    if matched.errors + matched.missing:
        notes.append(
            f"{counted(matched.errors + matched.missing, 'episode is', 'episodes are')} errored "
            "or missing. Two policies differ only if they do whatever those would have scored."
        )
    return Ranking(paired, matched.top_score, alpha, [policies[i] for i in order], pairs, notes)


def _two_sided(matched: Matched, higher: int, lower: int, gain: Difference) -> float:
    return min(1.0, 2 * matched.joint_p(lower, higher, gain))


def _retest_at_worst(
    matched: Matched, tables: Sequence[Table], pairs: Iterable[_Pair]
) -> dict[_Pair, float]:
    """The p of each pair that has errored or missing episodes, with those in the lower's favour."""
    is_unsure = [(side.unsure & side.intended).any() for side in matched.sides]
    favouring = lru_cache(maxsize=1)(matched.at_extreme)
    p_values = {}
    for higher, lower in sorted(pairs, key=lambda pair: pair[1]):
        if tables[higher].partial or tables[lower].partial:
            p_values[higher, lower] = 1.0
        elif is_unsure[higher] or is_unsure[lower]:
            worst = favouring(lower)
            gain = worst.difference(lower, higher)
            p_values[higher, lower] = _two_sided(worst, higher, lower, gain)
    return p_values


def _unique_names(tables: Sequence[Table]) -> list[str]:
    """The policies' names if those are all different, and else their files' or folders'."""
    for names in ([table.policy or "" for table in tables], [table.source for table in tables]):
        if all(names) and len(set(names)) == len(names):
            return names
    raise InputError(f"{max(names, key=names.count)} is given twice. Give each result once.")
