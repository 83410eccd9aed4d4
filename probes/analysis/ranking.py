"""Many policies in order, and which of them cannot be told apart."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

from probes.analysis.matching import Matched, setting_notes
from probes.envs import InputError
from probes.records.summary import Scored, scored_by_layout
from probes.records.table import Table
from probes.stats.permutation import holm, is_within
from probes.system.text import counted

MAX_POLICIES = 100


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
            *scored_by_layout(sample.scores, sample.layouts, matched.top_score),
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
    p_values = [min(1.0, 2 * gain.p_exact.value) for gain in gains.values()]
    pairs = []
    for ((higher, lower), gain), p, adjusted in zip(
        gains.items(), p_values, holm(p_values).tolist(), strict=True
    ):
        if not (significant := bool(is_within(adjusted, alpha))):
            policies[higher].not_told_from.append(names[lower])
            policies[lower].not_told_from.append(names[higher])
        gap = round(gain.candidate - gain.baseline, 12)
        pairs.append(RankedPair(names[higher], names[lower], gap, p, adjusted, significant))
    notes = [*matched.notes, *setting_notes(tables)]
    return Ranking(paired, matched.top_score, alpha, [policies[i] for i in order], pairs, notes)


def _unique_names(tables: Sequence[Table]) -> list[str]:
    """The policies' names if those are all different, and else their files' or folders'."""
    for names in ([table.policy or "" for table in tables], [table.source for table in tables]):
        if all(names) and len(set(names)) == len(names):
            return names
    raise InputError(f"{max(names, key=names.count)} is given twice. Give each result once.")
