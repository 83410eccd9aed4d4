"""robot-eval-bench's `ground_truth.json`: its items, cut as it cuts them."""

import random
import re
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, StrictBool, TypeAdapter, ValidationError

from probes.data.readers.hub import is_hub_name
from probes.envs import InputError
from probes.judges.building import Builder
from probes.judges.footage import Footage, open_footage
from probes.judges.negatives import Cut, rearrange
from probes.system.errors import first_problem
from probes.system.files import read_json

_ID = re.compile(r"(.+:ep\d+)(?:#(truncate|shuffle|reverse))?")


class _Config(BaseModel):
    seed: int


class _Episode(BaseModel):
    label: StrictBool | None


class DataSetEntry(BaseModel):
    task: str
    config: _Config
    episodes: dict[str, _Episode]


def read_ground_truth(path: Path) -> dict[str, DataSetEntry]:
    try:
        entries = TypeAdapter(dict[str, DataSetEntry]).validate_python(read_json(path))
    except ValidationError as error:
        raise InputError(
            f"{path}: {first_problem(error)}. Give robot-eval-bench's ground_truth.json."
        ) from error
    for name, entry in entries.items():
        if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
            raise InputError(f"{path} names {name!r:.80}, which is no data set's name.")
        if odd := [key for key in entry.episodes if not _ID.fullmatch(key)]:
            raise InputError(
                f"{path} has the item {odd[0]!r:.100}, which cannot be rebuilt. Only demos and "
                "their truncated, shuffled and reversed copies can: a mismatch records no text."
            )
    return entries


def open_entry(name: str, entry: DataSetEntry, root: Path | None, camera: str | None) -> Footage:
    """From `root`, under the data set's whole name or its last part; or else from the hub."""
    places = [root / name, root / name.rpartition("/")[2]] if root else [Path(name)]
    found = [path for path in places if path.is_dir() or (not root and is_hub_name(path))]
    if not found:
        raise InputError(f"There is no data set at {places[0]}. Put it there, or check --root.")
    footage = open_footage(found[0], camera, name)
    # The file has one text for each data set. If that is no correction, it is just the first's.
    if entry.task in {take.task for take in footage.takes}:
        return footage
    return replace(footage, takes=[replace(take, task=entry.task) for take in footage.takes])


def add_entry(builder: Builder, entry: DataSetEntry, footage: Footage) -> None:
    rng, takes = random.Random(entry.config.seed), {take.id: take for take in footage.takes}
    parts = {key: _ID.findall(key)[0] for key in entry.episodes}
    # In its order, even if the file's keys have been sorted as text.
    for key in sorted(parts, key=lambda key: int(parts[key][0].rpartition(":ep")[2])):
        (demo, kind), label = parts[key], entry.episodes[key].label
        if demo not in takes:
            raise InputError(f"{footage.name} has no episode {demo}. Check that it is whole.")
        take = replace(takes[demo], id=key)
        order = rearrange(
            kind, take.length, rng
        )  # Also for one that is left out: later ones follow.
        if label is None:
            builder.skip(take, "Its label is null, which excludes it.")
        elif (frames := builder.read(take)) is not None:
            builder.add(footage, takes[demo], frames, label, kind or None, Cut(order, take.task))
