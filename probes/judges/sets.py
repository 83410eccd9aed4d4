"""A labelled set: a frozen folder of clips, which also gathers its judges' verdicts.

See docs/formats.md.
"""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt

from probes.envs import InputError
from probes.system.files import fingerprint, read_record
from probes.system.journal import read_rows

FORMAT = 1
MANIFEST = "set.json"
ITEMS = "items.jsonl"
CLIPS = "clips"
TO_LABEL = "to_label.csv"


class Item(BaseModel):
    """One question for a judge. `label` is null where the truth is not known.

    Items of one `group` are not independent, as a demo and its corrupted copy are not. `frames` is
    the clip's length, and `source_frames` what it was before being brought to that.
    """

    model_config = ConfigDict(frozen=True)

    id: str
    dataset: str
    group: str
    task: str
    label: bool | None
    source: str
    failure_mode: str | None
    excluded: bool = False
    clip: Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]  # A hash of its frames.
    frames: PositiveInt
    source_frames: PositiveInt
    fps: PositiveFloat
    height: PositiveInt
    width: PositiveInt


class Skipped(BaseModel):
    """`label` is the simulator's, if there is one."""

    id: str
    label: bool | None
    reason: str


class Manifest(BaseModel):
    """`id` is a hash of the items, and null until they are all there."""

    format: int = FORMAT
    id: str | None = None
    recipe: dict[str, Any]
    balanced: bool
    skipped: list[Skipped] = []
    notes: list[str] = []


@dataclass(frozen=True)
class LabelledSet:
    folder: Path
    manifest: Manifest
    items: list[Item]

    @property
    def asked(self) -> list[Item]:
        return [item for item in self.items if not item.excluded]

    def summarize(self) -> dict[str, Any]:
        labels = Counter(item.label for item in self.asked)
        kinds = Counter(item.failure_mode for item in self.asked if item.label is False)
        return {
            "path": str(self.folder),
            "id": self.manifest.id,
            "items": len(self.asked),
            "successes": labels[True],
            "failures": labels[False],
            "unlabelled": labels[None],
            "excluded": len(self.items) - len(self.asked),
            "kinds": dict(kinds),
            **self.manifest.model_dump(include={"skipped", "notes"}),
        }


def clip_path(folder: Path, clip: str) -> Path:
    return folder / CLIPS / f"{clip}.mp4"


def in_random_order(items: list[Item], seed: int) -> list[Item]:
    """Whoever labels these from the top labels a random sample."""
    kept = (item for item in items if not item.excluded)
    return sorted(kept, key=lambda item: fingerprint([seed, item.id]))


def identify(items: list[Item]) -> str:
    return fingerprint([item.model_dump() for item in items])


def read_set(folder: Path) -> LabelledSet:
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} is not a labelled set. `manipaudit judge build` makes one.")
    manifest = read_record(folder / MANIFEST, Manifest, FORMAT)
    if manifest.id is None:
        raise InputError(f"{folder} is not finished. Give its `judge build` command again.")
    items = [item for _, item in read_rows(folder / ITEMS, Item)]
    if identify(items) != manifest.id:
        raise InputError(
            f"{folder / ITEMS} has changed since the set was built. Restore it, and give "
            "corrections with --overrides."
        )
    return LabelledSet(folder, manifest, items)
