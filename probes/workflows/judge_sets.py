"""Building a labelled set for judges."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from probes.envs import InputError
from probes.judges import ground_truth, sets
from probes.judges.building import Builder
from probes.judges.negatives import KINDS
from probes.judges.overrides import Overrides
from probes.judges.sets import Item, LabelledSet, Manifest, read_set
from probes.judges.sources import Episode, Source, open_source
from probes.records.export import write_csv
from probes.system.files import (
    fingerprint,
    read_record,
    replacing,
    require_kind,
    require_unchanged,
    write_json,
)
from probes.system.locks import locked
from probes.system.text import counted

DEFAULT_EPISODES = 50


@dataclass(frozen=True)
class Recipe:
    """`episodes` is the number of pairs from each source. `everything` takes all, unpaired."""

    seed: int = 0
    episodes: int | None = None
    negatives: Sequence[str] | None = None
    everything: bool = False
    natural_length: bool = False
    camera: str | None = None


def build_set(
    paths: Sequence[Path], output: Path, recipe: Recipe, overrides: Overrides, root: Path | None
) -> LabelledSet:
    """A finished set is frozen: the same command returns it, and a different one is refused."""
    entries = _read_entries(paths, recipe, root)
    sources = [ground_truth.open_entry(*entry, root, recipe.camera) for entry in entries.items()]
    sources = sources or [open_source(path, recipe.camera) for path in paths]
    names = [source.name for source in sources]
    if len(set(names)) < len(names):
        raise InputError("Two sources have the same name, which item ids use. Rename a folder.")
    sources = [_with_texts(source, overrides) for source in sources]
    listed = [[(e.id, e.task, e.success) for e in source.episodes] for source in sources]
    inputs = [listed, overrides.labels, overrides.tasks, [e.model_dump() for e in entries.values()]]
    described = {**asdict(recipe), "sources": names, "input": fingerprint(inputs)}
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
        for source in sources:
            if entries:
                ground_truth.add_entry(builder, entries[source.name], source)
            elif recipe.everything:
                builder.add_all(source)
            else:
                drawable = _with_labels(source, overrides)
                manifest.notes += _add_pairs(builder, drawable, sources, recipe)
            manifest.notes += source.notes
        _freeze(output, manifest, builder, sources, overrides)
    return read_set(output)


def _read_entries(
    paths: Sequence[Path], recipe: Recipe, root: Path | None
) -> dict[str, ground_truth.DataSetEntry]:
    if recipe.everything and (recipe.episodes or recipe.negatives):
        raise InputError("--all takes every episode. Leave out --episodes and --negatives.")
    for path in (path for path in paths if path.suffix == ".json" and not path.exists()):
        raise InputError(f"There is no file at {path}. Check the path.")
    if not any(path.is_file() and path.suffix == ".json" for path in paths):
        if root is not None:
            raise InputError("--root is for robot-eval-bench's ground_truth.json. Leave it out.")
        return {}
    if len(paths) > 1 or recipe != Recipe(camera=recipe.camera):
        raise InputError(
            "A ground_truth.json fixes its own items. Give it alone, with no flags but --root, "
            "--camera and --overrides."
        )
    if not (entries := ground_truth.read_ground_truth(paths[0])):
        raise InputError(f"{paths[0]} lists no data set. Give robot-eval-bench's own.")
    return entries


def _with_texts(source: Source, overrides: Overrides) -> Source:
    texts = overrides.tasks
    episodes = [
        replace(e, task=texts.get(e.id, texts.get(source.name, e.task)), overridden=e.task)
        for e in source.episodes
    ]
    return replace(source, episodes=episodes)


def _with_labels(source: Source, overrides: Overrides) -> Source:
    """Correct the episodes before pairs are drawn, so that the set stays whole and balanced."""

    def corrected(episode: Episode) -> Episode:
        if episode.id not in overrides.labels:
            return episode
        label = overrides.labels[episode.id]
        return replace(episode, excluded=True) if label is None else replace(episode, success=label)

    return replace(source, episodes=list(map(corrected, source.episodes)))


def _add_pairs(
    builder: Builder, source: Source, sources: Sequence[Source], recipe: Recipe
) -> list[str]:
    """Add one source's successes and failures. Returns notes on what the source could not give."""
    count, before, kinds = recipe.episodes or DEFAULT_EPISODES, len(builder.items), recipe.negatives
    if source.simulated and not kinds:
        builder.add_real(source, count)
    else:
        # Another task of the same source is a harder mismatch than one from another scene.
        varied = len({episode.recorded_task for episode in source.episodes}) > 1
        pool = source.episodes if varied else [e for other in sources for e in other.episodes]
        builder.add_corrupted(source, count, kinds := kinds or KINDS, pool)
    added, notes = builder.items[before:], []
    if len(added) < 2 * count:
        notes.append(f"{source.name} gave {len(added) // 2} of {counted(count, 'pair')}.")
    if lacking := [kind for kind in kinds or () if kind not in {i.failure_mode for i in added}]:
        notes.append(f"{source.name} has no negative of the kind {' or '.join(lacking)}.")
    return notes


def _freeze(
    output: Path, manifest: Manifest, builder: Builder, sources: list[Source], overrides: Overrides
) -> None:
    """Apply the overrides, write the items, and mark the set as finished."""
    names = [source.name for source in sources]
    episodes = [episode.id for source in sources for episode in source.episodes]
    overrides.require_known([*names, *episodes, *(i.id for i in builder.items)], "in this set")
    overrides.require_no_label_for(names)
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
