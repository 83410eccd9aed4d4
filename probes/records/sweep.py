"""The sweep: one run folder for each checkpoint of a training, all on one plan."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, PositiveInt, ValidationError

from probes.envs import InputError
from probes.errors import first_problem
from probes.files import read_manifest

FORMAT = 1
MANIFEST = "sweep.json"
RUNS = "runs"


class SweptCheckpoint(BaseModel):
    step: PositiveInt
    sha256: str


class SweepRecord(BaseModel):
    """`final_step` is where the training was set to end, whether or not it got there."""

    format: int = FORMAT
    checkpoints: list[SweptCheckpoint] = Field(min_length=1)
    final_step: PositiveInt
    evaluation: dict[str, Any]


def step_name(step: int) -> str:
    return f"step_{step:07d}"


def run_folder(sweep: Path, step: int) -> Path:
    return sweep / RUNS / step_name(step)


def read_sweep(folder: Path) -> SweepRecord:
    try:
        return SweepRecord.model_validate(read_manifest(folder / MANIFEST, FORMAT))
    except ValidationError as error:
        raise InputError(
            f"{folder / MANIFEST}: {first_problem(error)}. Restore the file from a copy."
        ) from error
