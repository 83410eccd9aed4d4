"""How often judges are right, which errors they make, and what they cost."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, median

import numpy as np

from probes.envs import InputError
from probes.judges import blind
from probes.judges.prices import Price
from probes.judges.verdicts import Judge, Panel, Prediction, Truth
from probes.stats.arrays import Integers, Interval
from probes.stats.clusters import clustered_difference, clustered_rate
from probes.system.text import counted

_Rows = Sequence[tuple[Truth, Prediction]]

_SOLVED = 0.9  # A blind baseline with this accuracy makes a set useless.
_BINS = 10


@dataclass(frozen=True)
class Accuracy:
    """The mean of the data sets' accuracies, and its 95% interval. None if there are no items."""

    items: int
    accuracy: float | None
    interval: Interval | None


@dataclass(frozen=True)
class Baseline(Accuracy):
    model: str
    reason: str | None = None  # Why it has no accuracy.
    approach: str = "blind"


@dataclass(frozen=True)
class ErrorRate:
    items: int
    rate: float | None
    interval: Interval | None


@dataclass(frozen=True)
class KindErrorRate(ErrorRate):
    kind: str


@dataclass(frozen=True)
class Errors(ErrorRate):
    kinds: list[KindErrorRate]


@dataclass(frozen=True)
class CalibrationBin:
    items: int
    confidence: float
    accuracy: float


@dataclass(frozen=True)
class Calibration:
    items: int
    error: float  # The expected calibration error.
    brier: float
    bins: list[CalibrationBin]


@dataclass(frozen=True)
class DataSetScore:
    dataset: str
    items: int
    accuracy: float
    cost: float | None


@dataclass(frozen=True)
class JudgeScore(Accuracy):
    model: str
    label: str | None
    approach: str
    pending: int | None  # None for a file of verdicts, which does not say what was planned.
    abstentions: int
    false_success: Errors
    false_failure: Errors
    calibration: Calibration | None
    cost: float | None  # US dollars per item.
    cost_unknown: str | None  # Why there is no cost.
    latency_s: float | None  # The median.
    datasets: list[DataSetScore]


@dataclass(frozen=True)
class Comparison:
    """The second judge's accuracy minus the first's, on the items that both judged."""

    first: str
    second: str
    items: int
    difference: float
    interval: Interval
    p: float


@dataclass(frozen=True)
class JudgeScores:
    complete: bool
    judges: list[JudgeScore]
    baselines: list[Baseline]
    comparison: Comparison | None
    notes: list[str]


def score_judges(
    panel: Panel, prices: Mapping[str, Price], pair: Sequence[str] | None
) -> JudgeScores:
    """`pair` names two judges to compare. A panel of exactly two is always compared."""
    items = {name: truth for name, truth in panel.items.items() if truth.label is not None}
    if not items:
        raise InputError("No item has a label. Give some with --overrides.")
    notes, truths = list(panel.notes), list(items.values())
    if unlabelled := len(panel.items) - len(items):
        notes.append(f"Left out: {counted(unlabelled, 'item')} with no label.")
    judges = [_score(judge, items, prices, panel.is_set) for judge in panel.judges]
    baselines = [
        _baseline("majority", truths, blind.guess_majority(truths)),
        _length_baseline(truths, [truth.frames for truth in truths]),
    ]
    compared = [_find(panel, name) for name in pair] if pair else panel.judges
    comparison = _compare(compared[0], compared[1], items) if len(compared) == 2 else None
    if pair and comparison is None:
        names = " and ".join(map(str, compared))
        raise InputError(f"{names} have judged no item in common. Choose others.")
    complete = not any(judge.pending for judge in judges)
    notes += _notes(judges, baselines, truths)
    return JudgeScores(complete, judges, baselines, comparison, notes)


def _score(
    judge: Judge, items: Mapping[str, Truth], prices: Mapping[str, Price], is_set: bool
) -> JudgeScore:
    rows = [(truth, judge.verdicts[key]) for key, truth in items.items() if key in judge.verdicts]
    price = prices.get(judge.priced_as) or prices.get(judge.label or judge.model)
    by_dataset = defaultdict(list)
    for truth, verdict in rows:
        by_dataset[truth.dataset].append((truth, verdict))
    datasets = [_score_dataset(name, part, price) for name, part in by_dataset.items()]
    cost = _mean_if_known([dataset.cost for dataset in datasets])
    has_tokens = all(None not in (v.input_tokens, v.output_tokens) for _, v in rows)
    why_no_cost = (
        "its model has no price; give --prices" if has_tokens else "tokens were not logged"
    )
    latencies = [verdict.latency_s for _, verdict in rows if verdict.latency_s is not None]
    return JudgeScore(
        *_accuracy([truth for truth, _ in rows], [verdict.predicted for _, verdict in rows]),
        model=judge.model,
        label=judge.label,
        approach=judge.approach,
        pending=len(items) - len(rows) if is_set else None,
        abstentions=sum(verdict.predicted is None for _, verdict in rows),
        false_success=_errors([row for row in rows if not row[0].label]),
        false_failure=_errors([row for row in rows if row[0].label]),
        calibration=_calibration(rows),
        cost=cost,
        cost_unknown=why_no_cost if rows and cost is None else None,
        latency_s=median(latencies) if latencies else None,
        datasets=datasets,
    )


def _score_dataset(name: str, rows: _Rows, price: Price | None) -> DataSetScore:
    accuracy = fmean(truth.label == verdict.predicted for truth, verdict in rows)
    cost = _mean_if_known([verdict.cost(price) for _, verdict in rows])
    return DataSetScore(name, len(rows), accuracy, cost)


def _accuracy(
    truths: Sequence[Truth], guesses: Sequence[bool | None] | blind.Flags
) -> tuple[int, float | None, Interval | None]:
    """The fields of `Accuracy`."""
    if not truths:
        return 0, None, None
    right = [truth.label == guess for truth, guess in zip(truths, guesses, strict=True)]
    rate, low, high = clustered_rate(np.array(right, float), *_datasets_and_groups(truths))
    return len(truths), rate, (low, high)


def _errors(rows: _Rows) -> Errors:
    """Pooled over data sets. An abstention is neither a false success nor a false failure."""

    def rate(part: _Rows) -> tuple[int, float | None, Interval | None]:
        if not part:
            return 0, None, None
        wrong = np.array([verdict.predicted == (not truth.label) for truth, verdict in part], float)
        _, groups = _datasets_and_groups([truth for truth, _ in part])
        share, low, high = clustered_rate(wrong, np.zeros_like(groups), groups)
        return len(part), share, (low, high)

    kinds = sorted({truth.kind for truth, _ in rows})
    by_kind = [KindErrorRate(*rate([r for r in rows if r[0].kind == kind]), kind) for kind in kinds]
    return Errors(*rate(rows), by_kind)


def _calibration(rows: _Rows) -> Calibration | None:
    """Uses the verdicts that have a confidence, read as the probability of being right."""
    stated = [
        (verdict.confidence, truth.label == verdict.predicted)
        for truth, verdict in rows
        if None not in (verdict.confidence, verdict.predicted)
    ]
    if not stated:
        return None
    confidence, right = np.array(stated, float).T
    bin_of = np.minimum((confidence * _BINS + 1e-9).astype(int), _BINS - 1)
    bins = [
        CalibrationBin(int(mask.sum()), confidence[mask].mean(), right[mask].mean())
        for mask in (bin_of == index for index in np.unique(bin_of))
    ]
    error = sum(b.items * abs(b.confidence - b.accuracy) for b in bins) / len(stated)
    return Calibration(len(stated), error, float(np.mean((confidence - right) ** 2)), bins)


def _mean_if_known(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known and len(known) == len(values) else None


def _baseline(name: str, truths: Sequence[Truth], guesses: blind.Flags) -> Baseline:
    return Baseline(*_accuracy(truths, guesses), name)


def _length_baseline(truths: Sequence[Truth], lengths: Sequence[int | None]) -> Baseline:
    known = [length for length in lengths if length is not None]
    if len(known) < len(lengths):
        return Baseline(0, None, None, "clip length", reason="no clip lengths")
    return _baseline("clip length", truths, blind.guess_by_length(truths, known))


def _find(panel: Panel, name: str) -> Judge:
    matches = [j for j in panel.judges if name in (str(j), j.model, j.approach, j.label)]
    if len(matches) != 1:
        raise InputError.unknown("judge", name, map(str, matches or panel.judges))
    return matches[0]


def _compare(first: Judge, second: Judge, items: Mapping[str, Truth]) -> Comparison | None:
    shared = [name for name in items if name in first.verdicts and name in second.verdicts]
    if not shared:
        return None
    first_right, second_right = (
        np.array([judge.verdicts[name].predicted == items[name].label for name in shared], float)
        for judge in (first, second)
    )
    datasets, groups = _datasets_and_groups([items[name] for name in shared])
    mean, low, high, p = clustered_difference(second_right - first_right, datasets, groups)
    return Comparison(str(first), str(second), len(shared), mean, (low, high), p)


def _datasets_and_groups(truths: Sequence[Truth]) -> tuple[Integers, Integers]:
    """Each item's data set and group, numbered from 0."""
    datasets = np.unique([truth.dataset for truth in truths], return_inverse=True)[1]
    groups = np.unique([f"{t.dataset} {t.group}" for t in truths], return_inverse=True)[1]
    return datasets, groups


def _notes(
    judges: Sequence[JudgeScore], baselines: Sequence[Baseline], truths: Sequence[Truth]
) -> list[str]:
    notes = [
        f"INCOMPLETE: {judge.model} ({judge.approach}) has no verdict on {judge.pending} "
        "items, which are left out of its figures."
        for judge in judges
        if judge.pending
    ]
    if not judges:
        notes.append("No judge has seen this set yet. Run `manipaudit judge run` on it.")
    if len({judge.items for judge in judges}) > 1:
        notes.append("The judges did not all see the same items. --compare uses only shared ones.")
    for reason in sorted({judge.cost_unknown for judge in judges if judge.cost_unknown}):
        notes.append(f"A cost is unknown where {reason}.")
    for baseline in baselines:
        if baseline.accuracy is None:
            notes.append(f"There is no {baseline.model} baseline: {baseline.reason}.")
        elif baseline.accuracy >= _SOLVED:
            notes.append(f"The {baseline.model} alone solves this set, so it proves nothing.")
    if any(truth.source_frames not in (None, truth.frames) for truth in truths):
        natural = _length_baseline(truths, [truth.source_frames for truth in truths])
        notes.append(
            "Both clips of a pair were cut to the same length. Without that, clip length would "
            f"score {natural.accuracy:.1%}. The speed of motion may still reveal the label."
        )
    return notes
