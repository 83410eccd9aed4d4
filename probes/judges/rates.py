"""A policy's success rate, with its judge's bias taken out by a few true labels."""

import random
from collections import defaultdict
from typing import Any

import numpy as np

from probes.envs import InputError
from probes.judges.sets import TO_LABEL
from probes.judges.verdicts import Judge, Panel
from probes.records.summary import scored
from probes.stats.prediction_powered import prediction_powered_rate

_KINDS = (True, False, None)


def correct_rates(panel: Panel, sample: int | None, seed: int) -> dict[str, Any]:
    """For each data set and judge. `sample` is how many of a data set's labels to use."""
    if panel.chosen:
        raise InputError(
            "These items were chosen or made to fit their labels, so their rate says nothing of a "
            "policy. Build a set with `judge build --all`."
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
            notes.append(
                f"The interval for {dataset} holds only if its labels are a random sample."
            )
        if sample:
            labelled = random.Random(seed).sample(labelled, sample)
        rates += [_correct(panel, judge, dataset, names, labelled) for judge in panel.judges]
    notes += [
        f"INCOMPLETE: {row['model']} has not judged {row['pending']} episodes of {row['dataset']}."
        for row in rates
        if row["pending"]
    ]
    return {"complete": not any(row["pending"] for row in rates), "rates": rates, "notes": notes}


def _correct(
    panel: Panel, judge: Judge, dataset: str, names: list[str], labelled: list[str]
) -> dict[str, Any]:
    """An episode with no verdict counts with the abstentions: to drop it could bias the rate."""

    def count(some: list[str]) -> Any:
        said = [judge.said[name].predicted if name in judge.said else None for name in some]
        return np.array([said.count(kind) for kind in _KINDS])

    won = [name for name in labelled if panel.items[name].label]
    verdicts = count(names)
    rate, *interval = prediction_powered_rate(verdicts, count(labelled), count(won))
    pending = sum(name not in judge.said for name in names)
    # An episode that broke its video, or ended at once, is no random one.
    skipped = [row.label for row in panel.skipped if row.id.startswith(f"{dataset}:")]
    extra = skipped.count(True), len(skipped) - skipped.count(False)
    everyone = len(names) + len(skipped)
    bounds = [(end * len(names) + n) / everyone for end, n in zip(interval, extra, strict=True)]
    return {
        "dataset": dataset,
        "model": judge.model,
        "approach": judge.approach,
        "items": len(names),
        "labelled": len(labelled),
        "pending": pending,
        "skipped": len(skipped),
        "bounds": bounds,
        "corrected": {"episodes": len(names), "score": rate, "interval": interval},
        "labels_alone": scored(len(won), len(labelled), 1),
        "raw": scored(int(verdicts[0]), len(names) - pending, 1),
    }
