"""The folder of `inspect`: what was found in each start of a plan."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt

from probes.envs import InputError
from probes.system.files import read_record
from probes.system.journal import read_rows

FORMAT = 1
MANIFEST = "inspect.json"
STARTS = "starts.jsonl"
SHEET = "starts.png"
RESULT = "integrity.json"


class Start(BaseModel):
    """Lengths are in metres. `overlaps` and `moves` are None if the simulator cannot tell.

    `overlaps` has the depth for each pair of bodies, and `moves` how far each object went while
    nothing acted. `targets` has the positions of the objects that the task is about.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    task: str
    episode: int
    start_hash: str
    instruction: str
    overlaps: dict[str, float] | None
    moves: dict[str, float] | None
    targets: dict[str, tuple[float, float, float]]
    solved_idle: bool
    sim_error: str | None


class InspectionRecord(BaseModel):
    """`episodes` of each task's `offered` starts were inspected.

    `instructions` has those of all the benchmark's tasks, whether they were inspected or not.
    `unequal` has those two numbers for each task, if they differ between tasks.
    `tasks_left_out` counts the condition's other tasks.
    """

    format: int = FORMAT
    benchmark: str
    condition: str
    tasks: list[str]
    episodes: PositiveInt
    offered: PositiveInt
    instructions: dict[str, str]
    bridged: bool
    notes: list[str]
    unequal: dict[str, tuple[PositiveInt, PositiveInt]] = Field({}, exclude_if=lambda u: not u)
    tasks_left_out: NonNegativeInt = 0

    def counts(self, task: str) -> tuple[int, int]:
        return self.unequal.get(task, (self.episodes, self.offered))


@dataclass(frozen=True)
class Inspection:
    record: InspectionRecord
    starts: list[Start]


def read_inspection(folder: Path) -> Inspection:
    record = read_record(folder / MANIFEST, InspectionRecord, FORMAT)
    starts = [start for _, start in read_rows(folder / STARTS, Start)]
    planned = [(task, index) for task in record.tasks for index in range(record.counts(task)[0])]
    if not starts or [(start.task, start.episode) for start in starts] != planned:
        raise InputError(
            f"{folder / STARTS} does not hold the starts that {MANIFEST} lists. Give the "
            "`inspect` or `audit` command again."
        )
    return Inspection(record, starts)
