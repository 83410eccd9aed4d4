"""Building a labelled set for judges."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from probes.envs import InputError
from probes.judges import ground_truth, sets
from probes.judges.building import Builder
from probes.judges.footage import Footage, open_footage
from probes.judges.negatives import KINDS
from probes.judges.overrides import Overrides
from probes.judges.sets import Item, LabelledSet, Manifest, read_set
from probes.records.export import write_csv
from probes.system.files import (
    fingerprint,
    locked,
    read_record,
    replacing,
    require_kind,
    require_unchanged,
    write_json,
)

DEFAULT_EPISODES = 50


@dataclass(frozen=True)
class Recipe:
    """`episodes` is the successes to take from each source. With `everything`, none is chosen."""

    seed: int = 0
    episodes: int | None = None
    negatives: Sequence[str] | None = None
    everything: bool = False
    natural_length: bool = False
    camera: str | None = None


def build_set(
    sources: Sequence[Path], output: Path, recipe: Recipe, overrides: Overrides, root: Path | None
) -> LabelledSet:
    """A finished set is frozen: the same command gives it back, and any other is refused."""
    entries = _read_entries(sources, recipe, root)
    footage = [ground_truth.open_entry(*entry, root, recipe.camera) for entry in entries.items()]
    footage = footage or [open_footage(path, recipe.camera) for path in sources]
    if len({one.name for one in footage}) < len(footage):
        raise InputError("Two sources have one name, which items go by. Rename a folder.")
    footage = [_with_texts(one, overrides) for one in footage]
    listed = [[(take.id, take.task, take.success) for take in one.takes] for one in footage]
    given = [listed, overrides.labels, overrides.tasks, [e.model_dump() for e in entries.values()]]
    described = {
        **asdict(recipe),
        "sources": [f.name for f in footage],
        "input": fingerprint(given),
    }
    manifest = Manifest(recipe=described, balanced=not recipe.everything)
    with locked(output):
        require_kind(output, sets.MANIFEST, (sets.ITEMS, sets.CLIPS, sets.TO_LABEL))
        if (output / sets.MANIFEST).exists():
            earlier = read_record(output / sets.MANIFEST, Manifest, sets.FORMAT)
            if earlier.id is not None:
                require_unchanged(output, earlier.recipe, described)
                return read_set(output)
        write_json(output / sets.MANIFEST, manifest.model_dump())
        builder = Builder(output, recipe.seed, recipe.natural_length or bool(entries))
        for one in footage:
            if entries:
                ground_truth.add_entry(builder, entries[one.name], one)
            else:
                manifest.notes += _choose(builder, one, footage, recipe)
            manifest.notes += one.notes
        _freeze(output, manifest, builder, footage, overrides)
    return read_set(output)


def _read_entries(
    sources: Sequence[Path], recipe: Recipe, root: Path | None
) -> dict[str, ground_truth.DataSetEntry]:
    if recipe.everything and (recipe.episodes or recipe.negatives):
        raise InputError(
            "--all takes every episode as it is. Leave out --episodes and --negatives."
        )
    for path in (path for path in sources if path.suffix == ".json" and not path.exists()):
        raise InputError(f"There is no file at {path}. Check the path.")
    if not any(path.is_file() and path.suffix == ".json" for path in sources):
        if root is not None:
            raise InputError("--root is for robot-eval-bench's ground_truth.json. Leave it out.")
        return {}
    if len(sources) > 1 or recipe != Recipe(camera=recipe.camera):
        raise InputError(
            "A ground_truth.json fixes its own items. Give it alone, with no flags but --root, "
            "--camera and --overrides."
        )
    if not (entries := ground_truth.read_ground_truth(sources[0])):
        raise InputError(f"{sources[0]} lists no data set. Give robot-eval-bench's own.")
    return entries


def _with_texts(footage: Footage, overrides: Overrides) -> Footage:
    texts = overrides.tasks
    takes = [
        replace(t, task=texts.get(t.id, texts.get(footage.name, t.task)), overridden=t.task)
        for t in footage.takes
    ]
    return replace(footage, takes=takes)


def _choose(
    builder: Builder, footage: Footage, every: Sequence[Footage], recipe: Recipe
) -> list[str]:
    """Add one source's items, and say how they fall short of the recipe."""
    if recipe.everything:
        builder.add_all(footage)
        return []
    count, before, kinds = recipe.episodes or DEFAULT_EPISODES, len(builder.items), recipe.negatives
    if footage.simulated and not kinds:
        builder.add_real(footage, count)
    else:
        # Its own other tasks make harder negatives than those of another scene.
        varied = len({take.recorded_task for take in footage.takes}) > 1
        pool = [take for one in ([footage] if varied else every) for take in one.takes]
        builder.add_corrupted(footage, count, kinds := kinds or KINDS, pool)
    added = builder.items[before:]
    is_short = len(added) < 2 * count
    notes = [f"{footage.name} gave {len(added) // 2} of {count} pairs."] * is_short
    if lacking := [kind for kind in kinds or () if kind not in {i.failure_mode for i in added}]:
        notes.append(f"{footage.name} has no negative by {' or '.join(lacking)}.")
    return notes


def _freeze(
    output: Path,
    manifest: Manifest,
    builder: Builder,
    footage: Sequence[Footage],
    overrides: Overrides,
) -> None:
    names = [name for one in footage for name in (one.name, *(take.id for take in one.takes))]
    overrides.require_known([*names, *(item.id for item in builder.items)], "in this set")
    overrides.require_no_label_for([one.name for one in footage])
    items = [_corrected(item, overrides) for item in builder.items]
    if all(item.excluded for item in items):
        reasons = [f"{s.id}: {s.reason}" for s in builder.skipped[:1]] or [
            "A run needs successes and failures of one task, or else --negatives or --all."
        ]
        raise InputError(f"No item is left, with {len(builder.skipped)} skipped. {reasons[0]}")
    labels = [item.label for item in items if not item.excluded]
    if manifest.balanced and labels.count(True) != labels.count(False):
        manifest.notes.append("Corrected labels or exclusions have left the set unbalanced.")
    with replacing(output / sets.ITEMS) as stream:
        stream.writelines(json.dumps(item.model_dump()).encode() + b"\n" for item in items)
    if not manifest.balanced:
        shuffled = sets.in_random_order(items, manifest.recipe["seed"])
        rows = [(item.id, "", item.task, sets.clip_path(Path(), item.clip)) for item in shuffled]
        write_csv(output / sets.TO_LABEL, ("item", "label", "instruction", "clip"), rows)
    manifest.id, manifest.skipped = sets.identify(items), builder.skipped
    write_json(output / sets.MANIFEST, manifest.model_dump())


def _corrected(item: Item, overrides: Overrides) -> Item:
    label, excluded = overrides.relabel(item.id, item.dataset, item.label)
    task = overrides.tasks.get(item.id, item.task)
    return item.model_copy(update={"label": label, "excluded": excluded, "task": task})
