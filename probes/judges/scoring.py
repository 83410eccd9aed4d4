"""How often judges are right, where they err, and what they cost."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean, median
from typing import Any

import numpy as np

from probes.envs import InputError
from probes.judges import blind
from probes.judges.prices import Price
from probes.judges.verdicts import Judge, Panel, Said, Truth
from probes.stats.clusters import clustered_difference, clustered_rate
from probes.stats.wald import Integers

Found = dict[str, Any]

_SOLVED = 0.9
_BINS = 10


def score_judges(panel: Panel, prices: Mapping[str, Price], pair: Sequence[str] | None) -> Found:
    """`pair` names two judges to compare. Where there are only two, they are."""
    items = {name: truth for name, truth in panel.items.items() if truth.label is not None}
    if not items:
        raise InputError("No item has a label. Give some with --overrides.")
    notes = list(panel.notes)
    if unlabelled := len(panel.items) - len(items):
        notes.append(f"{unlabelled} items have no label, and are left out.")
    judges = [_score(judge, items, prices, panel.is_set) for judge in panel.judges]
    baselines = _baselines(list(items.values()))
    compared = [_find(panel, name) for name in pair] if pair else panel.judges
    comparable = len(compared) == 2 and (pair or _shared(compared[0], compared[1], items))
    return {
        "complete": not any(judge["pending"] for judge in judges),
        "judges": judges,
        "baselines": baselines,
        "comparison": _compare(compared[0], compared[1], items) if comparable else None,
        "notes": notes + _notes(judges, baselines, list(items.values())),
    }


def _score(
    judge: Judge, items: Mapping[str, Truth], prices: Mapping[str, Price], owes_all: bool
) -> Found:
    rows = [(truth, judge.said[name]) for name, truth in items.items() if name in judge.said]
    truths, right = [truth for truth, _ in rows], [t.label == s.predicted for t, s in rows]
    by_dataset = defaultdict(list)
    for row in rows:
        by_dataset[row[0].dataset].append(row)
    price = prices.get(judge.priced_as) or prices.get(judge.label or judge.model)
    costs = {name: [_cost(said, price) for _, said in own] for name, own in by_dataset.items()}
    means = {name: _mean_if_known(own) for name, own in costs.items()}
    cost = _mean_if_known(list(means.values()))
    logged = all(s.input_tokens is not None and s.output_tokens is not None for _, s in rows)
    lack = "its model has no price; give --prices" if logged else "tokens were not logged"
    latencies = [said.latency_s for _, said in rows if said.latency_s is not None]
    return {
        "model": judge.model,
        "label": judge.label,
        "approach": judge.approach,
        **_accuracy(truths, right),
        "pending": len(items) - len(rows) if owes_all else None,
        "abstentions": sum(said.predicted is None for _, said in rows),
        "false_success": _errors([row for row in rows if not row[0].label]),
        "false_failure": _errors([row for row in rows if row[0].label]),
        "calibration": _calibration(rows),
        "cost": cost,
        "cost_unknown": lack if rows and cost is None else None,
        "latency_s": median(latencies) if latencies else None,
        "datasets": [
            {
                "dataset": name,
                "items": len(own),
                "accuracy": fmean(truth.label == said.predicted for truth, said in own),
                "cost": means[name],
            }
            for name, own in by_dataset.items()
        ],
    }


def _accuracy(truths: Sequence[Truth], right: Sequence[bool]) -> Found:
    if not truths:
        return {"items": 0, "accuracy": None, "interval": None}
    rate, *interval = clustered_rate(np.array(right, float), *_numbered(truths))
    return {"items": len(truths), "accuracy": rate, "interval": interval}


def _errors(rows: Sequence[tuple[Truth, Said]]) -> Found:
    """Pooled over data sets. An abstention is no error of either kind."""

    def rate(own: Sequence[tuple[Truth, Said]]) -> Found:
        if not own:
            return {"items": 0, "rate": None, "interval": None}
        wrong = np.array([said.predicted == (not truth.label) for truth, said in own], float)
        groups = _numbered([truth for truth, _ in own])[1]
        share, *interval = clustered_rate(wrong, np.zeros_like(groups), groups)
        return {"items": len(own), "rate": share, "interval": interval}

    kinds = sorted({truth.kind for truth, _ in rows})
    by_kind = [{"kind": k, **rate([row for row in rows if row[0].kind == k])} for k in kinds]
    return {**rate(rows), "kinds": by_kind}


def _calibration(rows: Sequence[tuple[Truth, Said]]) -> Found | None:
    """Of the verdicts that came with a confidence, taken as their chance of being right."""
    stated = [
        (s.confidence, t.label == s.predicted)
        for t, s in rows
        if None not in (s.confidence, s.predicted)
    ]
    if not stated:
        return None
    confidence, right = np.array(stated, float).T
    places = np.minimum((confidence * _BINS + 1e-9).astype(int), _BINS - 1)
    bins = [
        {
            "items": int(own.sum()),
            "confidence": confidence[own].mean(),
            "accuracy": right[own].mean(),
        }
        for own in (places == place for place in np.unique(places))
    ]
    gaps = sum(b["items"] * abs(b["confidence"] - b["accuracy"]) for b in bins)
    brier = float(np.mean((confidence - right) ** 2))
    return {"items": len(stated), "error": gaps / len(stated), "brier": brier, "bins": bins}


def _cost(said: Said, price: Price | None) -> float | None:
    if price is None or said.input_tokens is None or said.output_tokens is None:
        return said.cost_usd
    return price.of(said.input_tokens, said.output_tokens)


def _mean_if_known(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known and len(known) == len(values) else None


def _baselines(truths: Sequence[Truth]) -> list[Found]:
    by_length = _by_length(truths, [truth.frames for truth in truths])
    unknown = {"items": 0, "accuracy": None, "interval": None, "reason": "no clip lengths"}
    return [
        {
            "model": "majority",
            "approach": "blind",
            **_guessed(truths, blind.guess_majority(truths)),
        },
        {"model": "clip length", "approach": "blind", **(by_length or unknown)},
    ]


def _by_length(truths: Sequence[Truth], lengths: Sequence[int | None]) -> Found | None:
    known = [length for length in lengths if length is not None]
    if len(known) < len(lengths):
        return None
    return _guessed(truths, blind.guess_by_length(truths, known))


def _guessed(truths: Sequence[Truth], guesses: blind.Flags) -> Found:
    right = [truth.label == guess for truth, guess in zip(truths, guesses, strict=True)]
    return {**_accuracy(truths, right), "reason": None}


def _find(panel: Panel, name: str) -> Judge:
    matches = [j for j in panel.judges if name in (str(j), j.model, j.approach, j.label)]
    if len(matches) != 1:
        raise InputError.unknown("judge", name, map(str, matches or panel.judges))
    return matches[0]


def _shared(first: Judge, second: Judge, items: Mapping[str, Truth]) -> list[str]:
    return [name for name in items if name in first.said and name in second.said]


def _compare(first: Judge, second: Judge, items: Mapping[str, Truth]) -> Found:
    if not (shared := _shared(first, second, items)):
        raise InputError(f"{first} and {second} have judged no item in common. Choose others.")
    before, after = (
        np.array([judge.said[name].predicted == items[name].label for name in shared], float)
        for judge in (first, second)
    )
    mean, low, high, p = clustered_difference(
        after - before, *_numbered([items[n] for n in shared])
    )
    names = {"first": str(first), "second": str(second), "items": len(shared)}
    return {**names, "difference": mean, "interval": [low, high], "p": p}


def _numbered(truths: Sequence[Truth]) -> tuple[Integers, Integers]:
    """Each item's data set, and its group."""
    datasets = np.unique([truth.dataset for truth in truths], return_inverse=True)[1]
    groups = np.unique([f"{t.dataset} {t.group}" for t in truths], return_inverse=True)[1]
    return datasets, groups


def _notes(
    judges: Sequence[Found], baselines: Sequence[Found], truths: Sequence[Truth]
) -> list[str]:
    notes = [
        f"INCOMPLETE: {judge['model']} ({judge['approach']}) has no verdict on {judge['pending']} "
        "items, which are left out of its figures."
        for judge in judges
        if judge["pending"]
    ]
    if not judges:
        notes.append("No judge has seen this set yet. `manipaudit judge run` asks one.")
    if len({judge["items"] for judge in judges}) > 1:
        notes.append("The judges did not all see the same items. --compare keeps to shared ones.")
    for reason in sorted({judge["cost_unknown"] for judge in judges} - {None}):
        notes.append(f"A cost is unknown where {reason}.")
    for baseline in baselines:
        if baseline["reason"]:
            notes.append(f"There is no {baseline['model']} baseline: {baseline['reason']}.")
        elif baseline["accuracy"] >= _SOLVED:
            notes.append(f"The {baseline['model']} alone solves this set, so it proves nothing.")
    if any(truth.source_frames not in (None, truth.frames) for truth in truths):
        natural = _by_length(truths, [truth.source_frames for truth in truths]) or {}
        notes.append(
            "Clips were cut down to one length in each pair. At their own, length would score "
            f"{100 * natural['accuracy']:.1f}%; their pace may still tell."
        )
    return notes
