"""The shortcut ladder: policies that read less and less, each held to the mark."""

from collections.abc import Sequence
from dataclasses import dataclass

from probes.audit.evidence import Evidence
from probes.audit.marks import AgainstMark, against_mark, find_mark
from probes.audit.seeds import Seeds
from probes.records.results import FAR, Results, Role


@dataclass(frozen=True)
class Kind:
    """If a policy of this kind reaches the mark, the score does not prove what it `lacks`."""

    name: str
    subject: str
    reads: str
    lacks: str
    label: str  # In a figure.


OPEN_LOOP = Kind(
    "Open loop", "Replaying one demo of each task", "Nothing", "any feedback", "Replays one demo"
)
TRAINED: dict[Role, Kind] = {
    "blind": Kind(
        "Blind", "A probe with no image", "Its own state and the task", "vision", "Sees no image"
    ),
    "no_task": Kind(
        "No task",
        "A probe that is not told the task",
        "Images and its own state",
        "that the task was told apart by anything but its scene",
        "Is not told the task",
    ),
    "probe": Kind(
        "Probe",
        "A probe that reads no language",
        "Images, its own state and the task",
        "language understanding",
        "Sees, knows the task",
    ),
}


@dataclass(frozen=True)
class Rung:
    """One recipe, or one open-loop run. `tests` has every checkpoint of every finished seed, unless
    there is no mark."""

    kind: Kind
    finals: list[Results]
    tests: list[AgainstMark]
    seeds: Seeds | None = None

    def is_final(self, results: Results) -> bool:
        return any(results is final for final in self.finals)


@dataclass(frozen=True)
class Ladder:
    benchmark: str | None
    rungs: list[Rung]  # Those that have results, simplest first.
    unfinished: list[str]  # The runs and trainings that have none yet.
    controls: list[Results]  # The final checkpoints that read language. They decide nothing.


def find_ladder(evidence: Evidence) -> Ladder:
    open_loop = [results for results in evidence.results if _is_open_loop(results)]
    replays = [results for results in open_loop if results.table.done.any()]
    recipes = [(kind, s) for role, kind in TRAINED.items() for s in evidence.trained_as(role)]
    trainings = [t for _, seeds in recipes for t in (*seeds.finished, *seeds.unfinished)]
    tries = len(open_loop) + sum(max(1, training.planned_checkpoints) for training in trainings)

    def test(runs: Sequence[Results]) -> list[AgainstMark]:
        mark = find_mark(evidence, runs[-1]) if runs else None
        return [against_mark(run, mark, evidence.criteria.alpha, tries) for run in runs if mark]

    rungs = [Rung(OPEN_LOOP, [results], test([results])) for results in replays]
    for kind, seeds in recipes:
        runs = [run for training in seeds.finished for run in training.checkpoints]
        rungs.append(Rung(kind, [training.final for training in seeds.finished], test(runs), seeds))
    unfinished = [results.name for results in open_loop if not results.table.done.any()]
    unfinished += [training.name for _, seeds in recipes for training in seeds.unfinished]
    controls = [t.final for seeds in evidence.trained_as("language") for t in seeds.finished]
    return Ladder(evidence.benchmark, rungs, unfinished, controls)


def _is_open_loop(results: Results) -> bool:
    """A demo from beside the test starts, or from far outside their range, measures no shortcut."""
    condition = results.demo_condition
    is_usual = not condition.get("layouts") and condition.get("name") != FAR
    return results.policy_kind == "open_loop" and results.is_official and is_usual
