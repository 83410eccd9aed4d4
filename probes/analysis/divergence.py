"""The first step at which two runs of the same episodes differ, and how their setups differ."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from probes.envs import InputError
from probes.records import run as run_files
from probes.records import trace as trace_files
from probes.records.outcome import Outcome
from probes.records.run import Run, read_run
from probes.records.trace import Trace, trace_path
from probes.system.files import flatten, read_record
from probes.system.text import counted


@dataclass(frozen=True)
class FirstDifference:
    """The first step at which each thing differs, or None if it never does."""

    state: int | None
    pixels: int | None
    actions: int | None
    outcome: int | None


@dataclass(frozen=True)
class DivergedEpisode(FirstDifference):
    task: str
    episode: int
    scores: tuple[int, int]


@dataclass(frozen=True)
class SetupDifference:
    setting: str
    first: object
    second: object


@dataclass(frozen=True)
class Divergence:
    """`compared` counts episodes, and `frames` the images that both policies read."""

    compared: int
    frames: int
    identical: bool
    first: FirstDifference
    score_changes: int
    episodes: list[DivergedEpisode]
    differences: list[SetupDifference]
    notes: list[str]


def find_divergence(folders: Sequence[Path]) -> Divergence:
    runs = [_read(folder) for folder in folders]
    first, second = runs
    shared = sorted(first.outcomes.keys() & second.outcomes.keys())
    traced = [key for key in shared if all(trace_path(f, *key).exists() for f in folders)]
    if not traced:
        raise InputError(
            f"{first.folder} and {second.folder} share no episode with a trace. "
            "Run the same episodes into two new folders with traces=true."
        )
    diverged, frame_count = [], 0
    for key in traced:
        one, other = (read_record(trace_path(f, *key), Trace, trace_files.FORMAT) for f in folders)
        outcomes = [run.outcomes[key] for run in runs]
        if outcomes[0].start_hash != outcomes[1].start_hash:
            raise InputError(
                f"{key[0]} episode {key[1]} was drawn differently in the two runs. "
                "Give runs of the same benchmark, condition, split and seed."
            )
        frames = list(_shared_frames(one, other))
        frame_count += len(frames)
        steps = (
            _first_difference(one.states, other.states),
            min((step for step, same in frames if not same), default=None),
            _first_difference(one.actions, other.actions),
            _outcome_step(one, other, *outcomes),
        )
        if any(step is not None for step in steps):
            diverged.append(DivergedEpisode(*steps, *key, (outcomes[0].score, outcomes[1].score)))
    notes = []
    if left_out := len(first.outcomes.keys() | second.outcomes.keys()) - len(traced):
        notes.append(
            f"Left out: {counted(left_out, 'episode')} with no outcome or no trace in one run."
        )
    if not frame_count:
        notes.append("Pixels were not compared: the two policies never read the same frame.")
    earliest = (
        min((at for row in diverged if (at := vars(row)[kind.name]) is not None), default=None)
        for kind in fields(FirstDifference)
    )
    return Divergence(
        compared=len(traced),
        frames=frame_count,
        identical=not diverged,
        first=FirstDifference(*earliest),
        score_changes=sum(row.scores[0] != row.scores[1] for row in diverged),
        episodes=diverged,
        differences=_setup_differences(first, second),
        notes=notes,
    )


def _read(folder: Path) -> Run:
    if not (folder / run_files.MANIFEST).is_file():
        raise InputError(
            f"{folder} is not a run folder. Give one from `manipaudit eval traces=true`, or from "
            "the runs folder of a training."
        )
    return read_run(folder)


def _first_difference(these: Iterable[object], those: Iterable[object]) -> int | None:
    pairs = enumerate(zip(these, those, strict=False))
    return next((step for step, (one, other) in pairs if one != other), None)


def _shared_frames(one: Trace, other: Trace) -> Iterator[tuple[int, bool]]:
    for step in one.frames.keys() & other.frames.keys():
        for camera in one.frames[step].keys() & other.frames[step].keys():
            yield step, one.frames[step][camera] == other.frames[step][camera]


def _outcome_step(one: Trace, other: Trace, first: Outcome, second: Outcome) -> int | None:
    """The step at which the scores first differ, or else the earlier of two unlike endings."""
    step = _first_difference(one.scores, other.scores)
    ends = {(outcome.steps, outcome.status, outcome.score) for outcome in (first, second)}
    return min(first.steps, second.steps) if step is None and len(ends) > 1 else step


def _setup_differences(first: Run, second: Run) -> list[SetupDifference]:
    """Hardware, versions and settings. Differences in the protocol are among the overrides."""
    one, other = _setup(first), _setup(second)
    return [
        SetupDifference(name, one.get(name), other.get(name))
        for name in one | other
        if one.get(name) != other.get(name)
    ]


def _setup(run: Run) -> dict[str, object]:
    settings = run.record.model_dump(include={"method", "overrides", "exact"})
    settings["resumed_in"] = dict(enumerate(run.record.resumed_in))
    return flatten(run.record.environment) | flatten(settings)
