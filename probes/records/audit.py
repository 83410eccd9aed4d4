"""The audit folder: a subfolder for each step, and the criteria that the results are judged by."""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from probes.system.files import read_record
from probes.system.sections import DEFAULT_TOLERANCE, Alpha, PassMark, Tolerance

FORMAT = 1
MANIFEST = "audit.json"
BASELINE = "baseline.csv"
BASELINE_NAME = "the baseline"


class Criteria(BaseModel):
    """Scores are kept as typed. A claim with no `claim_score` is about the audited policy's."""

    reference: str | None = None
    pass_mark: PassMark = 0.9
    alpha: Alpha = 0.05
    tolerance: Tolerance = DEFAULT_TOLERANCE
    claim_baseline: str | None = None
    claim_score: str | None = None
    claim_seeds: Annotated[int, Field(ge=2)] | None = None


class StepRecord(BaseModel):
    """`name` is the step's folder. `done` holds only for the fingerprint in `settings`."""

    name: Annotated[str, Field(pattern=r"^\w+$")]
    serves: list[str]
    settings: str
    done: bool


class BaselineRecord(BaseModel):
    """The baseline's notes and settings, which the copy of its episodes does not hold."""

    notes: list[str]
    settings: dict[str, str]


class AuditRecord(BaseModel):
    """`untested` says why a diagnostic, or a part of one, could not run."""

    format: int = FORMAT
    edition: int = 1
    benchmark: str
    criteria: Criteria
    baseline: BaselineRecord | None
    steps: list[StepRecord]
    untested: dict[str, list[str]]
    command: list[str] | None = None  # Without paths, addresses and arguments.


def read_audit(folder: Path) -> AuditRecord:
    return read_record(folder / MANIFEST, AuditRecord, FORMAT)
