"""A labelled set: a frozen folder of clips, with its judges' verdicts. See docs/formats.md."""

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
    the clip's length, and `source_frames` what it was before it was subsampled.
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


@dataclass(frozen=True)
class Skipped:
    id: str
    label: bool | None  # The simulator's, if there is one.
    reason: str


class Manifest(BaseModel):
    """set.json. `id` is a hash of the items, and is null until the build has finished."""

    format: int = FORMAT
    id: str | None = None
    recipe: dict[str, Any]
    balanced: bool
    skipped: list[Skipped] = []
    notes: list[str] = []


@dataclass(frozen=True)
class SetSummary:
    path: str
    id: str | None
    items: int
    successes: int
    failures: int
    unlabelled: int
    excluded: int
    kinds: dict[str | None, int]  # Failures by mode. None counts those that were relabelled.
    skipped: list[Skipped]
    notes: list[str]


@dataclass(frozen=True)
class LabelledSet:
    folder: Path
    manifest: Manifest
    items: list[Item]

    @property
    def asked(self) -> list[Item]:
        """The items that judges are asked about."""
        return [item for item in self.items if not item.excluded]

    def summarize(self) -> SetSummary:
        labels = Counter(item.label for item in self.asked)
        return SetSummary(
            path=str(self.folder),
            id=self.manifest.id,
            items=labels.total(),
            successes=labels[True],
            failures=labels[False],
            unlabelled=labels[None],
            excluded=len(self.items) - labels.total(),
            kinds=dict(Counter(item.failure_mode for item in self.asked if item.label is False)),
            skipped=self.manifest.skipped,
            notes=self.manifest.notes,
        )


def clip_path(folder: Path, clip: str) -> Path:
    return folder / CLIPS / f"{clip}.mp4"


def in_random_order(items: list[Item], seed: int) -> list[Item]:
    """A seeded shuffle, so that a user who labels from the top labels a random sample."""
    kept = (item for item in items if not item.excluded)
    return sorted(kept, key=lambda item: fingerprint([seed, item.id]))


def identify(items: list[Item]) -> str:
    return fingerprint([item.model_dump() for item in items])


def read_set(folder: Path) -> LabelledSet:
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} is not a labelled set. `manipaudit judge build` makes one.")
    manifest = read_record(folder / MANIFEST, Manifest, FORMAT)
    if manifest.id is None:
        raise InputError(f"{folder} is not finished. Run its `judge build` command again.")
    items = [item for _, item in read_rows(folder / ITEMS, Item)]
    if identify(items) != manifest.id:
        raise InputError(
            f"{folder / ITEMS} has changed since the set was built. Restore it, and give "
            "corrections with --overrides."
        )
    return LabelledSet(folder, manifest, items)
