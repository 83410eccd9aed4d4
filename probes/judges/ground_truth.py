"""Rebuilds robot-eval-bench's items from its `ground_truth.json`, with the same random cuts."""

import random
import re
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, StrictBool, TypeAdapter, ValidationError

from probes.envs import InputError
from probes.judges.building import Builder
from probes.judges.negatives import ClipPlan, rearrange
from probes.judges.sources import Source, open_source
from probes.system.errors import first_problem
from probes.system.files import read_json
from probes.system.hub import is_hub_name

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
            raise InputError(f"{path} names {name!r:.80}, which is not a data set's name.")
        if unknown := [key for key in entry.episodes if not _ID.fullmatch(key)]:
            raise InputError(
                f"{path} has the item {unknown[0]!r:.100}, which cannot be rebuilt. Only demos and "
                "their truncated, shuffled and reversed copies can: a mismatch records no text."
            )
    return entries


def open_entry(name: str, entry: DataSetEntry, root: Path | None, camera: str | None) -> Source:
    """Open a data set under `root`, by its full name or its last part, or else from the hub."""
    places = [root / name, root / name.rpartition("/")[2]] if root else [Path(name)]
    existing = [path for path in places if path.is_dir() or (not root and is_hub_name(path))]
    if not existing:
        raise InputError(f"There is no data set at {places[0]}. Put it there, or check --root.")
    source = open_source(existing[0], camera, name)
    # The file has one text per data set: a correction, unless it is simply one episode's text.
    if entry.task in {episode.task for episode in source.episodes}:
        return source
    return replace(source, episodes=[replace(e, task=entry.task) for e in source.episodes])


def add_entry(builder: Builder, entry: DataSetEntry, source: Source) -> None:
    rng, episodes = random.Random(entry.config.seed), {e.id: e for e in source.episodes}
    parts = {key: _ID.findall(key)[0] for key in entry.episodes}
    # Draw in robot-eval-bench's order, even if the file's keys have been sorted as text.
    for key in sorted(parts, key=lambda key: int(parts[key][0].rpartition(":ep")[2])):
        (demo, kind), label = parts[key], entry.episodes[key].label
        if demo not in episodes:
            raise InputError(f"{source.name} has no episode {demo}. Check that it is whole.")
        episode = replace(episodes[demo], id=key)
        # Draw for an excluded item too, as the later draws depend on it.
        order = rearrange(kind, episode.length, rng)
        if label is None:
            builder.skip(episode, "Its label is null, which excludes it.")
        elif (frames := builder.read(episode)) is not None:
            plan = ClipPlan(order, episode.task)
            builder.add(source, episodes[demo], frames, label, kind or None, plan)
