"""Simulate whole scorecards, and count their conclusions. docs/verdicts.md has the table.

Each audit has the four rungs of the ladder, a probe with three checkpoints, near demos, a baseline
and an altered condition, all with independent outcomes. Every other audit takes its reference from
a measured expert and has a paired condition. The others are given a reference, and are unpaired.
"""

import argparse
import itertools
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from probes.audit.evidence import Evidence
from probes.audit.scorecard import assess
from probes.records.audit import Criteria
from probes.records.results import SCRIPTED, Results, Training
from probes.records.run import Run, RunRecord
from probes.records.sweep_summary import CheckpointScore, SweepSummary
from probes.records.table import Table, TaskName

SIZES = (10, 100, 500)
ERROR_RATE = 0.05
REFERENCE = 0.98
MARK = 0.9 * REFERENCE

_TASKS = 10
_CONDITIONS = [{"name": "official"}, {"name": "jittered", "layouts": 50}]


@dataclass(frozen=True)
class Truth:
    """Each policy's true rate. Errors strike the runs in `erring`, where they mislead the most."""

    lower_rungs: float
    probe: float
    near: float
    policy: float
    altered: float
    baseline: float
    erring: tuple[str, ...]


_COMPARED_WITH = ("expert", "altered", "baseline")
TRUTHS = {
    "no effect": Truth(MARK, MARK, MARK, 0.9, 0.9, 0.9, (*_COMPARED_WITH, "probe")),
    "at the tolerance": Truth(0.5, MARK, MARK + 0.05, 0.9, 0.85, 0.9, ("near", "policy", "blind")),
    "large effects": Truth(0.97, 0.75, 0.9, 0.9, 0.75, 0.75, _COMPARED_WITH),
    "nothing to find": Truth(0.5, 0.8, 0.8, 0.97, 0.97, 0.97, _COMPARED_WITH),
}
# Each row of the table: its truth, its diagnostic, and the conclusion that it counts.
ROWS = {
    "False flags": [
        ("no effect", d, "flagged") for d in ("shortcut", "overfitting", "data_source")
    ],
    "False clears": [
        ("at the tolerance", "shortcut", "cleared"),
        ("no effect", "significance", "cleared"),
        ("at the tolerance", "overfitting", "cleared"),
        ("at the tolerance", "data_source", "cleared"),
    ],
    "Power to flag": [
        ("large effects", d, "flagged") for d in ("shortcut", "overfitting", "data_source")
    ],
    "Power to clear": [
        ("nothing to find", "shortcut", "cleared"),
        ("large effects", "significance", "cleared"),
        ("nothing to find", "overfitting", "cleared"),
        ("nothing to find", "data_source", "cleared"),
    ],
}


class Simulation:
    def __init__(self, truth: Truth, episodes: int, with_errors: bool, seed: int = 0) -> None:
        self._truth, self._episodes = truth, episodes
        self._erring = truth.erring if with_errors else ()
        self._rng = np.random.default_rng([seed, episodes, with_errors])

    def count(self, audits: int) -> Counter[tuple[str, str]]:
        """How often each diagnostic reached each conclusion."""
        cards = (assess(self._evidence(number % 2 == 1)).scorecard for number in range(audits))
        return Counter((row.diagnostic, row.conclusion) for c in cards for row in c.diagnostics)

    def _evidence(self, measured: bool) -> Evidence:
        truth = self._truth
        policy = self._run("policy", truth.policy)
        altered = self._run("altered", truth.altered, "under_way" if measured else "fresh")
        results = [policy, self._run("open_loop", truth.lower_rungs)]
        return Evidence(
            benchmark="toy",
            criteria=Criteria(reference=None if measured else f"{100 * REFERENCE:g}"),
            trainings=[
                self._training("blind", [truth.lower_rungs], image=False),
                self._training("no_task", [truth.lower_rungs], task_code=False),
                self._training("probe", [truth.lower_rungs] * 2 + [truth.probe]),
                self._training("near", [truth.near], "jittered"),
            ],
            results=results + [self._run("expert", REFERENCE)] * measured,
            conditions=[[policy, altered]],
            baseline=self._run("baseline", truth.baseline),
            subject="policy",
        )

    def _training(
        self, name: str, rates: list[float], demos: str = "official", **model: bool
    ) -> Training:
        trained_on = {"source": SCRIPTED, "condition": demos}
        runs = [self._run(name, rate, model=model, trained_on=trained_on) for rate in rates]
        final = CheckpointScore(1, float(runs[-1].table.score.mean()), (0, 1))
        summary = SweepSummary(True, final, None, None, None, 1, [], [], 0, False)
        return Training(name, {"model": model, "data": {"condition": demos}}, runs, summary)

    def _run(self, name: str, rate: float, condition: str = "official", **method: Any) -> Results:
        size = self._episodes
        errored = self._rng.random(size) < ERROR_RATE * (name in self._erring)
        task, episode = np.divmod(np.arange(size), size // _TASKS)
        table = Table(
            source=name,
            policy=None,
            benchmark="toy",
            condition=condition,
            top_score=1,
            tasks=[TaskName(f"task {index}") for index in range(_TASKS)],
            task=task,
            score=((self._rng.random(size) < rate) & ~errored).astype(np.int64),
            episode=pa.array(episode).cast(pa.string()),
            status=pa.array(np.where(errored, "policy_error", "ok")),
            starts={},
        )
        plan = {"benchmark": "toy", "condition": condition, "split": "test", "seed": 0}
        record = RunRecord.model_validate(
            {
                "plan": {**plan, "episodes": {}},
                "protocol": {"top_score": 1, "conditions": _CONDITIONS},
                "method": {"name": name, **method},
                "overrides": {},
                "environment": {},
                "resumed_in": [],
            }
        )
        return Results(table, Run(Path(name), record, {}, Counter()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--audits", type=int, default=1000, help="for each cell of a false rate")
    audits = parser.parse_args().audits
    columns = list(itertools.product((False, True), SIZES))
    counts = {
        (name, column): Simulation(truth, column[1], column[0]).count(
            audits if i < 2 else audits // 5
        )
        for i, (name, truth) in enumerate(TRUTHS.items())
        for column in columns
    }
    headings = [f"{size}{', errors' * errors}" for errors, size in columns]
    print("| " + " | ".join(["", "Diagnostic", *headings]) + " |")
    for title, rows in ROWS.items():
        for name, diagnostic, conclusion in rows:
            cells = (counts[name, column] for column in columns)
            rates = (f"{400 * cell[diagnostic, conclusion] / cell.total():.1f}" for cell in cells)
            print("| " + " | ".join([title, diagnostic, *rates]) + " |")


if __name__ == "__main__":
    main()
