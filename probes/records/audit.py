"""The audit folder: a subfolder for each step, and what its results are judged by."""

from pathlib import Path
from typing import Annotated, Literal, get_args

from pydantic import BaseModel, Field

from probes.system.files import read_record
from probes.system.sections import Alpha, PassMark

FORMAT = 1
MANIFEST = "audit.json"
BASELINE = "baseline.csv"
BASELINE_NAME = "the baseline"

Diagnostic = Literal["shortcut", "significance", "overfitting", "data_source"]
DIAGNOSTICS: tuple[Diagnostic, ...] = get_args(Diagnostic)


class Criteria(BaseModel):
    """Scores are as they were typed. A claim with no score is about the policy that was run."""

    reference: str | None = None
    pass_mark: PassMark = 0.9
    alpha: Alpha = 0.05
    claim_baseline: str | None = None
    claim_score: str | None = None


class StepRecord(BaseModel):
    """`name` is its folder's. It is `done` only under these `settings`, which are a fingerprint."""

    name: Annotated[str, Field(pattern=r"^\w+$")]
    serves: list[Diagnostic]
    settings: str
    done: bool


class BaselineRecord(BaseModel):
    """What the baseline's source said, beyond the episodes that are copied."""

    notes: list[str]
    settings: dict[str, str]


class AuditRecord(BaseModel):
    """`untested` says why a diagnostic, or a part of one, could not run."""

    format: int = FORMAT
    benchmark: str
    criteria: Criteria
    baseline: BaselineRecord | None
    steps: list[StepRecord]
    untested: dict[Diagnostic, list[str]]


def read_audit(folder: Path) -> AuditRecord:
    return read_record(folder / MANIFEST, AuditRecord, FORMAT)
