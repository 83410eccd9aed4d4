"""Simulate whole scorecards, and count their conclusions. docs/verdicts.md has the table.

Each audit has the four rungs of the ladder, a probe with three checkpoints, near demos, a baseline,
an altered condition, and a blank and a swapped instruction, all with independent outcomes. Every
other audit takes its reference from a measured expert and has a paired condition. The others are
given a reference, and are unpaired. Half of each kind also test the nearness of independent demos.
"""

import argparse
import itertools
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from probes.analysis.proximity import Nearest, Nearness, Proximity, StartProximity
from probes.audit.evidence import Evidence
from probes.audit.scorecard import assess
from probes.records.ablation import BLANK, SWAPPED, AblationRecord, AblationRuns
from probes.records.audit import Criteria
from probes.records.outcome import Outcome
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
    """Each policy's true rate. Errors strike the runs in `erring`, where they mislead the most.

    `blank` is the rate with a blank instruction. Under a swapped one, the policy does the task
    `asked` for at that rate, and the scene's `usual` one at that.
    """

    lower_rungs: float
    probe: float
    near: float
    policy: float
    altered: float
    baseline: float
    blank: float
    asked: float
    usual: float
    erring: tuple[str, ...]


_COMPARED_WITH = ("expert", "altered", "baseline")
_MISLEADING = ("near", "policy", "blind")
TRUTHS = {
    "no effect": Truth(MARK, MARK, MARK, 0.9, 0.9, 0.9, 0.85, 0.4, 0.4, (*_COMPARED_WITH, "probe")),
    "at the tolerance": Truth(0.5, MARK, MARK + 0.05, 0.9, 0.85, 0.9, 0.5, 0.4, 0.4, _MISLEADING),
    "large effects": Truth(0.97, 0.75, 0.9, 0.9, 0.75, 0.75, 0.9, 0.3, 0.6, _COMPARED_WITH),
    "nothing to find": Truth(0.5, 0.8, 0.8, 0.97, 0.97, 0.97, 0.5, 0.6, 0.3, _COMPARED_WITH),
}
_TESTED_FLAGS = ("shortcut", "overfitting", "data_source", "inputs")
# Each row of the table: its truth, its diagnostic, and the conclusion that it counts.
ROWS = {
    "False flags": [("no effect", name, "flagged") for name in _TESTED_FLAGS],
    "False clears": [
        ("at the tolerance", "shortcut", "cleared"),
        ("no effect", "significance", "cleared"),
        ("at the tolerance", "overfitting", "cleared"),
        ("at the tolerance", "data_source", "cleared"),
        ("at the tolerance", "inputs", "cleared"),
    ],
    "Power to flag": [("large effects", name, "flagged") for name in _TESTED_FLAGS],
    "Power to clear": [
        ("nothing to find", "shortcut", "cleared"),
        ("large effects", "significance", "cleared"),
        ("nothing to find", "overfitting", "cleared"),
        ("nothing to find", "data_source", "cleared"),
        ("nothing to find", "inputs", "cleared"),
    ],
}


class Simulation:
    def __init__(self, truth: Truth, episodes: int, with_errors: bool, seed: int = 0) -> None:
        self._truth, self._episodes = truth, episodes
        self._erring = truth.erring if with_errors else ()
        self._rng = np.random.default_rng([seed, episodes, with_errors])

    def count(self, audits: int) -> Counter[tuple[str, str]]:
        """How often each diagnostic reached each conclusion."""
        kinds = itertools.cycle(itertools.product((False, True), repeat=2))
        cards = (assess(self._evidence(*next(kinds))).scorecard for _ in range(audits))
        return Counter((row.diagnostic, row.conclusion) for c in cards for row in c.diagnostics)

    def _evidence(self, tests_nearness: bool, measured: bool) -> Evidence:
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
            proximity={"policy": self._proximity()} if tests_nearness else {},
            ablations={"policy": self._ablations()},
            subject="policy",
        )

    def _proximity(self) -> Proximity:
        """For independent demos each measure's p is uniform, as a permutation test's is."""
        pose, image = (Nearness(1, 1, 1, p, nearer=False, unit="") for p in self._rng.random(2))
        start = StartProximity("task 0", 0, None, None, Nearest(1, 0, 1), Nearest(1, 0, 1))
        return Proximity("toy", "fresh", 1, "", None, 0.05, False, pose, image, [], [start], [])

    def _ablations(self) -> AblationRuns:
        truth = self._truth
        changed: dict[str, Run | None] = {
            BLANK: self._ablated(BLANK, truth.blank),
            SWAPPED: self._ablated(SWAPPED, truth.usual, truth.asked),
        }
        record = AblationRecord(benchmark="toy", runs={}, not_run={}, notes=[])
        return AblationRuns(record, self._ablated(None, truth.policy), changed)

    def _ablated(self, name: str | None, rate: float, asked: float = 0) -> Run:
        """Errors strike all three runs, if any, as each can mislead one way or the other."""
        draws = self._rng.random(self._episodes).tolist()
        errored = self._rng.random(self._episodes) < ERROR_RATE * bool(self._erring)
        each = range(self._episodes // _TASKS)
        episodes = {f"task {index}": list(each) for index in range(_TASKS)}
        keys = itertools.product(episodes, each)
        outcomes = {
            key: _outcome(*key, error, draw < rate, rate <= draw < rate + asked)
            for key, draw, error in zip(keys, draws, errored.tolist(), strict=True)
        }
        ablation = name and {"input": name, "fill": None}
        record = _record({"name": "policy"}, episodes=episodes, ablation=ablation)
        return Run(Path(name or "unchanged"), record, outcomes, Counter())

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
        record = _record({"name": name, **method}, condition=condition, episodes={})
        return Results(table, Run(Path(name), record, {}, Counter()))


def _record(method: dict[str, Any], **plan: Any) -> RunRecord:
    usual = {"benchmark": "toy", "condition": "official", "split": "test", "seed": 0}
    return RunRecord.model_validate(
        {
            "plan": usual | plan,
            "protocol": {"top_score": 1, "conditions": _CONDITIONS},
            "method": method,
            "overrides": {},
            "environment": {},
            "resumed_in": [],
        }
    )


@cache
def _outcome(task: str, episode: int, errored: bool, solved: bool, followed: bool) -> Outcome:
    return Outcome.model_construct(
        task=task,
        episode=episode,
        condition="official",
        status="policy_error" if errored else "ok",
        error="A simulated error." if errored else None,
        score=int(solved and not errored),
        followed=followed and not errored,
        start_hash=str(episode),
        state_hash=str(episode),
        chunk=1,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--audits", type=int, default=1000, help="for each cell of a false rate")
    audits = parser.parse_args().audits
    columns = list(itertools.product((False, True), SIZES))
    repeats = dict(zip(TRUTHS, (audits, audits, audits // 10, audits // 10), strict=True))
    counts = {
        (name, column): Simulation(truth, column[1], column[0]).count(repeats[name])
        for name, truth in TRUTHS.items()
        for column in columns
    }
    headings = [f"{size}{', errors' * errors}" for errors, size in columns]
    print("| " + " | ".join(["", "Diagnostic", *headings]) + " |")
    for title, rows in ROWS.items():
        for name, diagnostic, conclusion in rows:
            cells = (counts[name, column] for column in columns)
            rates = (f"{100 * cell[diagnostic, conclusion] / repeats[name]:.1f}" for cell in cells)
            print("| " + " | ".join([title, diagnostic, *rates]) + " |")


if __name__ == "__main__":
    main()
