"""The run folder: one policy on one plan. See docs/formats.md."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveInt

from probes.envs import InputError
from probes.records.identity import Identity
from probes.records.outcome import Fault, Outcome
from probes.records.trace import episode_file_stem
from probes.system.files import read_record
from probes.system.journal import read_rows
from probes.system.sections import optional

FORMAT = 1
MANIFEST = "run.json"
OUTCOMES = "episodes.jsonl"
FAULTS = "faults.jsonl"
SUMMARY = "summary.json"
VIDEOS = "videos"


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow")


class PlanRecord(_Record):
    """`episodes` maps each task to the indices of its episodes."""

    benchmark: str
    condition: str
    split: str
    seed: int
    episodes: dict[str, list[NonNegativeInt]]
    ablation: dict[str, Any] | None = optional(None)


class ProtocolRecord(_Record):
    top_score: PositiveInt


class MethodRecord(_Record):
    name: str


class Recordings(_Record):
    """What a run was last asked to keep besides its outcomes and actions."""

    videos: NonNegativeInt = 0
    traces: bool = False
    interactions: bool = False


@dataclass(frozen=True)
class Sequential:
    """What `stop_early` decided from the first `rounds` episodes of each task."""

    decision: Literal["better", "worse", "no_loss", "undecided"]
    episodes: PositiveInt
    rounds: PositiveInt
    wins: NonNegativeInt
    losses: NonNegativeInt
    difference: float
    baseline: str
    alpha: float
    margin: float | None
    notes: list[str] = field(default_factory=list)  # The settings in which the baseline differs.


class RunRecord(_Record):
    """run.json. `overrides` lists every departure from the official protocol and plan."""

    plan: PlanRecord
    protocol: ProtocolRecord
    method: MethodRecord
    overrides: dict[str, Any]
    environment: dict[str, Any]
    resumed_in: list[dict[str, Any]]
    recordings: Recordings | None = optional(None)
    identity: Identity | None = optional(None)
    sequential: Sequential | None = optional(None)
    searched: bool = optional(False)  # A search chose its episodes, hardest first.


@dataclass(frozen=True)
class Run:
    folder: Path
    record: RunRecord
    outcomes: dict[tuple[str, int], Outcome]
    faults: Counter[tuple[str, int]]

    @property
    def has_untried_episodes(self) -> bool:
        planned = sum(map(len, self.record.plan.episodes.values()))
        return len(self.outcomes.keys() | self.faults.keys()) < planned


def decisive(environment: Mapping[str, Any]) -> dict[str, Any]:
    """The parts of an environment that are known to change scores. A run may not mix them."""
    renderer = environment.get("renderer") or {}
    return {
        "renderer": {key: renderer.get(key) for key in ("backend", "software")},
        "simulator": environment.get("simulator"),
    }


def video_path(run: Path, task: str, episode: int) -> Path:
    return run / VIDEOS / f"{episode_file_stem(task, episode)}.mp4"


def read_run_record(folder: Path) -> RunRecord:
    return read_record(folder / MANIFEST, RunRecord, FORMAT)


def read_run(folder: Path) -> Run:
    """Read a run folder, finished or not, and refuse one whose parts disagree."""
    record = read_run_record(folder)
    planned = {(task, i) for task, indices in record.plan.episodes.items() for i in indices}
    outcomes: dict[tuple[str, int], Outcome] = {}
    for line, outcome in read_rows(folder / OUTCOMES, Outcome):
        if outcome.key not in planned or outcome.condition != record.plan.condition:
            problem = "is not in the plan"
        elif outcome.key in outcomes:
            problem = "already has an outcome"
        elif outcome.score > record.protocol.top_score:
            problem = f"scores {outcome.score}, over the top of {record.protocol.top_score}"
        else:
            outcomes[outcome.key] = outcome
            continue
        raise InputError(
            f"{folder / OUTCOMES}, line {line}: {outcome.task} episode {outcome.episode} "
            f"{problem}. Restore the file from a copy."
        )
    faults = Counter(fault.key for _, fault in read_rows(folder / FAULTS, Fault))
    return Run(folder, record, outcomes, faults)


def read_run_if_begun(folder: Path) -> Run | None:
    return read_run(folder) if (folder / MANIFEST).exists() else None
