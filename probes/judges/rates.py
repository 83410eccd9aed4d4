"""A policy's success rate from a judge's verdicts, corrected with a few true labels."""

import random
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from probes.envs import InputError
from probes.judges.sets import TO_LABEL
from probes.judges.verdicts import Judge, Panel
from probes.stats.arrays import Integers
from probes.stats.prediction_powered import prediction_powered_rate
from probes.stats.scores import Scored, scored
from probes.system.text import counted


@dataclass(frozen=True)
class CorrectedRate:
    dataset: str
    model: str
    approach: str
    items: int
    labelled: int
    pending: int
    skipped: int
    bounds: tuple[float, float]  # The interval with the skipped episodes at their worst and best.
    corrected: Scored
    labels_alone: Scored
    raw: Scored  # The judge's uncorrected rate.


@dataclass(frozen=True)
class CorrectedRates:
    complete: bool
    rates: list[CorrectedRate]
    notes: list[str]


def correct_rates(panel: Panel, sample: int | None, seed: int) -> CorrectedRates:
    """A rate for each data set and judge. `sample` is how many of a data set's labels to use."""
    if panel.balanced:
        raise InputError(
            "These items were selected or corrupted to balance the labels, so their success rate "
            "says nothing of a policy. Build a set with `judge build --all`."
        )
    if not panel.judges:
        raise InputError("No judge has seen this set. Run `manipaudit judge run` on it first.")
    by_dataset, notes, rates = defaultdict(list), list(panel.notes), []
    for name in panel.order or sorted(panel.items):
        if name in panel.items:
            by_dataset[panel.items[name].dataset].append(name)
    for dataset, names in sorted(by_dataset.items()):
        labelled = [name for name in names if panel.items[name].label is not None]
        if len(labelled) < (sample or 2):
            raise InputError(
                f"{dataset} has {len(labelled)} labels, and needs {sample or 2} or more. Fill in "
                f"the set's {TO_LABEL} from the top, and give it as --labels."
            )
        if labelled != names[: len(labelled)] or (not panel.is_set and labelled != names):
            notes.append(f"The interval for {dataset} assumes that its labels are a random sample.")
        if sample:
            labelled = random.Random(seed).sample(labelled, sample)
        rates += [_correct(panel, judge, dataset, names, labelled) for judge in panel.judges]
    notes += [
        f"INCOMPLETE: {rate.model} has not judged "
        f"{counted(rate.pending, 'episode')} of {rate.dataset}."
        for rate in rates
        if rate.pending
    ]
    return CorrectedRates(not any(rate.pending for rate in rates), rates, notes)


def _correct(
    panel: Panel, judge: Judge, dataset: str, names: list[str], labelled: list[str]
) -> CorrectedRate:
    def count_verdicts(items: list[str]) -> Integers:
        """An unjudged episode counts as an abstention, because dropping it could bias the rate."""
        predicted = [judge.verdicts[i].predicted if i in judge.verdicts else None for i in items]
        return np.array([predicted.count(kind) for kind in (True, False, None)])

    successes = [name for name in labelled if panel.items[name].label]
    verdicts = count_verdicts(names)
    rate, low, high = prediction_powered_rate(
        verdicts, count_verdicts(labelled), count_verdicts(successes)
    )
    pending = sum(name not in judge.verdicts for name in names)
    # Skipped episodes, such as those that ended at once, are not a random sample.
    skipped = [row.label for row in panel.skipped if row.id.startswith(f"{dataset}:")]
    fewest = low * len(names) + skipped.count(True)
    most = high * len(names) + (len(skipped) - skipped.count(False))
    episodes = len(names) + len(skipped)
    return CorrectedRate(
        dataset,
        judge.model,
        judge.approach,
        items=len(names),
        labelled=len(labelled),
        pending=pending,
        skipped=len(skipped),
        bounds=(fewest / episodes, most / episodes),
        corrected=Scored(len(names), rate, (low, high)),
        labels_alone=scored(len(successes), len(labelled), 1),
        raw=scored(int(verdicts[0]), len(names) - pending, 1),
    )
