"""The folder of `ablate`: a run with nothing changed, and one for each input that was changed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from probes.records.run import Run, read_run_if_begun
from probes.system.files import read_record

FORMAT = 1
MANIFEST = "ablate.json"
RESULT = "ablations.json"
UNCHANGED = "unchanged"

BLANK, PARAPHRASED, SWAPPED = "instruction_blank", "instruction_paraphrased", "instruction_swapped"
STATE = "state"
CAMERA = "camera_"  # And then the camera's name.


class AblationRecord(BaseModel):
    """`runs` has the folder of each input's run, and `not_run` says why another has none."""

    format: int = FORMAT
    benchmark: str
    runs: dict[str, Annotated[str, Field(pattern=r"^\w[\w.-]*$")]]
    not_run: dict[str, str]
    notes: list[str]


@dataclass(frozen=True)
class AblationRuns:
    """A run that has not begun is None."""

    record: AblationRecord
    unchanged: Run | None
    changed: dict[str, Run | None]


def read_ablations(folder: Path) -> AblationRuns:
    record = read_record(folder / MANIFEST, AblationRecord, FORMAT)
    changed = {name: read_run_if_begun(folder / run) for name, run in record.runs.items()}
    return AblationRuns(record, read_run_if_begun(folder / UNCHANGED), changed)
