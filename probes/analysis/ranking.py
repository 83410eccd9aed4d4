"""Many policies in order, and which of them cannot be told apart."""

import itertools
from collections.abc import Sequence
from typing import Any

from probes.analysis.comparison import Matched, differing_settings
from probes.envs import InputError
from probes.records.summary import Scored, scored
from probes.records.table import Table
from probes.stats.permutation import holm, is_within

MAX_POLICIES = 100


def rank(tables: Sequence[Table], paired: bool, alpha: float) -> dict[str, Any]:
    """Every pair gets a two-sided exact test, and Holm's correction covers them all."""
    if not 2 <= len(tables) <= MAX_POLICIES:
        raise InputError(
            f"Found {len(tables)} policies, and a ranking takes 2 to {MAX_POLICIES}. "
            "Give a path for each, or name the column that tells them apart with --policy-column."
        )
    matched, names = Matched(tables, paired), unique_names(tables)
    policies = [
        {
            "name": name,
            **vars(
                Scored(
                    *scored(
                        int(side.score[side.used].sum()), int(side.used.sum()), matched.top_score
                    )
                )
            ),
            "errors": int(table.errored.sum()),
            "not_told_from": [],
        }
        for name, table, side in zip(names, tables, matched.sides, strict=True)
    ]
    order = sorted(range(len(tables)), key=lambda index: -policies[index]["score"])
    pairs, found = [], []
    for higher, lower in itertools.combinations(order, 2):
        one = matched.difference(lower, higher)
        if one.candidate < one.baseline:  # Unpaired, another mix of tasks can reverse the order.
            higher, lower, one = lower, higher, matched.difference(higher, lower)
        pairs.append((higher, lower))
        found.append(one)
    p_values = [min(1.0, 2 * one.p_exact.value) for one in found]
    rows = []
    for (higher, lower), one, p, adjusted in zip(
        pairs, found, p_values, holm(p_values).tolist(), strict=True
    ):
        if not (apart := bool(is_within(adjusted, alpha))):
            policies[higher]["not_told_from"].append(names[lower])
            policies[lower]["not_told_from"].append(names[higher])
        rows.append(
            {
                "higher": names[higher],
                "lower": names[lower],
                "difference": round(one.candidate - one.baseline, 12),
                "p": p,
                "p_adjusted": adjusted,
                "significant": apart,
            }
        )
    return {
        "paired": paired,
        "top_score": matched.top_score,
        "alpha": alpha,
        "policies": [policies[index] for index in order],
        "pairs": rows,
        "notes": [*matched.notes, *setting_notes(tables)],
    }


def unique_names(tables: Sequence[Table]) -> list[str]:
    """The policies' own names if those tell them apart, and else where they came from."""
    for names in ([table.policy or "" for table in tables], [table.source for table in tables]):
        if all(names) and len(set(names)) == len(names):
            return names
    raise InputError(f"{max(names, key=names.count)} is given twice. Give each result once.")


def setting_notes(tables: Sequence[Table]) -> list[str]:
    return [
        f"The results differ in {name}: {' and '.join(filter(None, dict.fromkeys(values)))}."
        for name, values in differing_settings(tables).items()
    ]
