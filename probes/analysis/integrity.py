"""The faults in a benchmark's starts, and whether a policy scores differently on those."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from scipy.spatial.distance import pdist

from probes.analysis.conclusions import Conclusion, conclude
from probes.envs import InputError, Protocol
from probes.records.groups import known_benchmark
from probes.records.inspection import FORMAT, Inspection, Start
from probes.records.outcome import Outcome
from probes.records.run import Run
from probes.stats.difference import unpaired_difference
from probes.system.text import as_plain_words

Fault = Literal[
    "penetrating", "moving", "solved_idle", "unstable", "duplicates", "shared", "not_a_sentence"
]
StartKey = tuple[str, int]  # A task's name and an episode's index.

MAX_OVERLAP_MM = 1
MAX_MOVE_MM = 5

# What file names and templates leave in an instruction: their punctuation, a file's extension, a
# label such as SCENE4, a run of bare numbers, or the name of a LIBERO-Plus variant.
_LEFTOVERS = re.compile(
    r"[_{}<>\[\]\\|=]|\.[a-z]{2,5}\b|\b[A-Z]{3,}\d+\b|\b\d+( +-?\d+\b){2}"
    r"|\b(table|tb|light|add) \d+$|\blevel\d+ sample\d+"
)
_SHARED_BY_DESIGN = (
    "A shared instruction is counted, but is no fault here: this benchmark gives one sentence to "
    "tasks in different scenes."
)


@dataclass(frozen=True)
class TaskIntegrity:
    """The number of starts with each fault, or None if the simulator cannot tell.

    `faulty` counts the starts with any. `spread_mm` is the greatest distance between two starts'
    places of a target. `deepest` names the bodies that overlap most, and `farthest` the object that
    moves most.
    """

    task: str
    starts: int
    faulty: int
    penetrating: int | None
    moving: int | None
    solved_idle: int
    unstable: int
    duplicates: int
    shared: int
    not_a_sentence: int
    spread_mm: float | None
    deepest: str | None
    deepest_mm: float | None
    farthest: str | None
    farthest_mm: float | None


@dataclass(frozen=True)
class ScoreByFault:
    """A run's mean scores on the faulty and on the sound starts, without its errored episodes.

    `difference` is sound minus faulty within the `compared_tasks` that have both kinds, and `p` is
    two-sided. They are None if no task has both.
    """

    run: str
    top_score: int
    faulty_episodes: int
    sound_episodes: int
    faulty: float | None
    sound: float | None
    compared_tasks: int
    difference: float | None = None
    interval: tuple[float, float] | None = None
    p: float | None = None


@dataclass(frozen=True)
class Integrity:
    """`starts` of the `offered` ones were inspected. `unchecked` lists what could not be.

    `offered` leaves out the starts of the `tasks_left_out`.
    """

    benchmark: str
    condition: str
    conclusion: Conclusion
    starts: int
    offered: int
    tasks_left_out: int
    faulty: int
    unchecked: list[Fault]
    tasks: list[TaskIntegrity]
    scores: list[ScoreByFault]
    notes: list[str]
    written: list[str] = field(default_factory=list)
    format: int = FORMAT


def find_integrity(inspection: Inspection, runs: Sequence[tuple[str, Run]] = ()) -> Integrity:
    """`runs` have a name each. One that played none of these starts is left out."""
    record, findings = inspection.record, find_faults(inspection)
    excused = excused_faults(record.benchmark)
    faulty_starts = {start for start, found in findings.items() if set(found) - excused}
    by_task: dict[str, list[Start]] = defaultdict(list)
    for start in inspection.starts:
        by_task[start.task].append(start)
    tasks = [_summarize(starts, findings, faulty_starts) for starts in by_task.values()]
    checks: tuple[Fault, ...] = ("penetrating", "moving")
    unchecked = [name for name in checks if any(getattr(task, name) is None for task in tasks)]
    faulty = sum(task.faulty for task in tasks)
    offered = sum(record.counts(task.task)[1] for task in tasks)
    is_whole = len(inspection.starts) >= offered and not (unchecked or record.tasks_left_out)
    scores = (_compare(name, run, inspection, faulty_starts) for name, run in runs)
    return Integrity(
        benchmark=record.benchmark,
        condition=record.condition,
        conclusion=conclude(faulty > 0, is_whole),
        starts=len(inspection.starts),
        offered=offered,
        tasks_left_out=record.tasks_left_out,
        faulty=faulty,
        unchecked=unchecked,
        tasks=tasks,
        scores=[each for each in scores if each.faulty_episodes + each.sound_episodes],
        notes=record.notes + [_SHARED_BY_DESIGN] * any(t.shared and excused for t in tasks),
    )


def excused_faults(benchmark: str) -> set[Fault]:
    """A benchmark that keys its tasks by name does not mean a sentence to tell them apart."""
    known = known_benchmark(benchmark)
    return {"shared"} if known and known.protocol.task_key == "name" else set()


def require_comparable(run: Run, protocol: Protocol) -> None:
    """A suite's starts are also those of the benchmark that joins all suites, but not a fork's."""
    if run.record.plan.ablation:
        raise InputError(f"{run.folder} is an ablation. Give the run with nothing changed.")
    benchmark = protocol.benchmark
    one, other = sorted((run.record.plan.benchmark, benchmark), key=len)
    joined = known_benchmark(one)
    if one != other and not (joined and other in joined.suites and not joined.perturbations):
        raise InputError(
            f"{run.folder} is a run on {run.record.plan.benchmark}, not on {benchmark}. Give "
            "another, or leave out run=."
        )
    theirs = run.record.protocol.model_dump()
    if (theirs.get("setup") or {}).get("instructions") != protocol.setup.get("instructions"):
        raise InputError(
            f"{run.folder} was given other instructions on these starts. Inspect them with "
            f"benchmark.protocol={theirs.get('name')}."
        )


def find_faults(inspection: Inspection) -> dict[StartKey, list[Fault]]:
    """Each start's faults, by its task and index. The first of equal starts is no duplicate."""
    tasks_by_instruction = defaultdict(set)
    said = [(start.task, start.instruction) for start in inspection.starts]
    for task, instruction in (*inspection.record.instructions.items(), *said):
        tasks_by_instruction[as_plain_words(instruction)].add(task)
    faults, seen = {}, set()
    for start in inspection.starts:
        # Where a bridged benchmark gives no instruction, the bridge gives none or the task's name.
        is_worded = not inspection.record.bridged or " " in start.instruction
        has: dict[Fault, bool] = {
            "penetrating": 1000 * _largest(start.overlaps) > MAX_OVERLAP_MM,
            "moving": 1000 * _largest(start.moves) > MAX_MOVE_MM,
            "solved_idle": start.solved_idle,
            "unstable": start.sim_error is not None,
            "duplicates": (start.task, start.start_hash) in seen,
            "shared": is_worded
            and len(tasks_by_instruction[as_plain_words(start.instruction)]) > 1,
            "not_a_sentence": is_worded and not is_sentence(start.instruction),
        }
        seen.add((start.task, start.start_hash))
        faults[start.task, start.episode] = [fault for fault, holds in has.items() if holds]
    return faults


def is_sentence(text: str) -> bool:
    return any(map(str.isalpha, text)) and not _LEFTOVERS.search(text)


def _summarize(
    starts: list[Start], findings: dict[StartKey, list[Fault]], faulty_starts: set[StartKey]
) -> TaskIntegrity:
    keys = [(start.task, start.episode) for start in starts]
    counts = Counter(fault for key in keys for fault in findings[key])
    overlaps, moves = [start.overlaps for start in starts], [start.moves for start in starts]
    deepest, deepest_mm = _worst(overlaps)
    farthest, farthest_mm = _worst(moves)
    places = defaultdict(list)
    for start in starts:
        for name, position in start.targets.items():
            places[name].append(position)
    spreads = [pdist(each).max() for each in places.values() if len(each) > 1]
    return TaskIntegrity(
        task=starts[0].task,
        starts=len(starts),
        faulty=len(faulty_starts.intersection(keys)),
        penetrating=None if None in overlaps else counts["penetrating"],
        moving=None if None in moves else counts["moving"],
        solved_idle=counts["solved_idle"],
        unstable=counts["unstable"],
        duplicates=counts["duplicates"],
        shared=counts["shared"],
        not_a_sentence=counts["not_a_sentence"],
        spread_mm=round(1000 * float(max(spreads)), 1) if spreads else None,
        deepest=deepest,
        deepest_mm=deepest_mm,
        farthest=farthest,
        farthest_mm=farthest_mm,
    )


def _largest(lengths: dict[str, float] | None) -> float:
    return max((lengths or {}).values(), default=0.0)


def _worst(lengths: Sequence[dict[str, float] | None]) -> tuple[str | None, float | None]:
    """The name with the greatest length in any start, and that length in millimetres."""
    if None in lengths:
        return None, None
    items = (item for each in lengths for item in (each or {}).items() if item[1] > 0)
    name, length = max(items, key=lambda item: item[1], default=(None, 0.0))
    return name, round(1000 * length, 1)


def _compare(
    name: str, run: Run, inspection: Inspection, faulty_starts: set[StartKey]
) -> ScoreByFault:
    """Starts are matched by their hash, and by their instruction if the run recorded it.

    Tasks and perturbations differ in difficulty, so each is compared apart.
    """
    is_faulty: dict[tuple[str, str], bool] = defaultdict(bool)
    for start in inspection.starts:
        is_faulty[start.task, start.start_hash] |= (start.task, start.episode) in faulty_starts
    known = {
        (s.task, s.start_hash, said) for s in inspection.starts for said in (s.instruction, None)
    }
    played = [
        o
        for o in run.outcomes.values()
        if o.status == "ok" and (o.task, o.start_hash, o.instruction) in known
    ]
    faulty, sound = (
        [o for o in played if is_faulty[o.task, o.start_hash] == kind] for kind in (True, False)
    )
    benchmark = known_benchmark(run.record.plan.benchmark)
    perturbations = benchmark and benchmark.perturbations

    def group_of(outcome: Outcome) -> tuple[str, str]:
        if perturbations and outcome.condition == "official":
            return outcome.task, perturbations.condition_of(outcome.task, outcome.episode)
        return outcome.task, outcome.condition

    mixed = sorted({*map(group_of, faulty)} & {*map(group_of, sound)})
    means = [float(np.mean([o.score for o in side])) if side else None for side in (faulty, sound)]
    top, tasks = run.record.protocol.top_score, len({task for task, _ in mixed})
    plain = ScoreByFault(name, top, len(faulty), len(sound), means[0], means[1], tasks)
    if not mixed:
        return plain
    # The repeats of a start are not independent, so only the first counts in the test.
    firsts = ({(o.task, o.start_hash): o for o in side[::-1]}.values() for side in (faulty, sound))
    old, new = (
        np.array([(o.score, mixed.index(group_of(o))) for o in side if group_of(o) in mixed]).T
        for side in firsts
    )
    gain = unpaired_difference((old[0], old[1]), (new[0], new[1]), top)
    loss = unpaired_difference((new[0], new[1]), (old[0], old[1]), top)
    return replace(
        plain,
        difference=round(gain.candidate - gain.baseline, 12),
        interval=gain.interval,
        p=min(1.0, 2 * min(gain.p_exact.value, loss.p_exact.value)),
    )
