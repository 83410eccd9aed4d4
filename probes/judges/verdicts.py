"""Reads the true labels and every judge's verdicts, from a labelled set or from a table."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from probes.envs import InputError
from probes.judges import ledger, prices, sets
from probes.judges.overrides import Overrides
from probes.judges.prices import Price
from probes.records.readers.files import read_columns
from probes.records.readers.sheet import Sheet
from probes.records.values import (
    is_nothing,
    normalised_name,
    read_amount,
    read_identifier,
    read_label,
    read_score,
)
from probes.system.text import counted

MAX_ROWS = 1_000_000


@dataclass(frozen=True, slots=True)
class Truth:
    dataset: str
    group: str  # Items of one group, such as a demo and its corrupted copy, are not independent.
    label: bool | None
    kind: str  # Its failure mode if it has one, and otherwise its source.
    frames: int | None = None
    source_frames: int | None = None


@dataclass(frozen=True, slots=True)
class Prediction:
    """`predicted` is None for an abstention."""

    predicted: bool | None
    confidence: float | None
    input_tokens: float | None
    output_tokens: float | None
    cost_usd: float | None
    latency_s: float | None

    def cost(self, price: Price | None) -> float | None:
        """From the tokens and the price if both are known, and otherwise as it was logged."""
        if price is None or self.input_tokens is None or self.output_tokens is None:
            return self.cost_usd
        return price.of(self.input_tokens, self.output_tokens)


@dataclass(frozen=True)
class Judge:
    """`priced_as` is its model's name in a price table."""

    model: str
    approach: str
    priced_as: str
    label: str | None = None
    verdicts: dict[str, Prediction] = field(default_factory=dict)  # By item.

    def __str__(self) -> str:
        return f"{self.model}:{self.approach}"


@dataclass(frozen=True)
class Panel:
    """Labelled items, and all the judges that have seen them."""

    items: dict[str, Truth]  # By id, without the excluded ones.
    judges: list[Judge]
    is_set: bool  # In a labelled set, an item that a judge has not seen is pending.
    balanced: bool  # Whether the items were selected or made to fit their labels.
    order: list[str] = field(default_factory=list)  # The order in which to label the items.
    skipped: list[sets.Skipped] = field(default_factory=list)
    prices: dict[str, Price] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def read_panel(path: Path, overrides: Overrides) -> Panel:
    if overrides.tasks:
        raise InputError(f"{overrides.path} changes a task's text. Only `judge build` can do that.")
    # Given one of a set's files, read the whole set, which has the labels and the pending items.
    set_folders = [p for p in (path, *path.resolve().parents[:3]) if (p / sets.MANIFEST).is_file()]
    if path.is_dir() or (set_folders and path.name in (ledger.VERDICTS, sets.MANIFEST, sets.ITEMS)):
        panel, all_ids = _of_set(sets.read_set(set_folders[0] if set_folders else path))
    else:
        panel, all_ids = _of_file(path)
    datasets = {truth.dataset for truth in panel.items.values()}
    overrides.require_known([*all_ids, *datasets], f"in {path}")
    overrides.require_no_label_for(datasets)
    items, skipped = {}, list(panel.skipped)
    for name, truth in panel.items.items():
        label, excluded = overrides.relabel(name, truth.dataset, truth.label)
        if excluded:
            skipped.append(_excluded(name))
        else:
            items[name] = replace(truth, label=label)
    return replace(panel, items=items, skipped=skipped)


def _excluded(name: str) -> sets.Skipped:
    return sets.Skipped(name, None, "It was excluded.")


def _of_set(labelled: sets.LabelledSet) -> tuple[Panel, list[str]]:
    """The panel, and the ids of all items, including the excluded ones."""
    items = {}
    for item in labelled.asked:
        kind, lengths = item.failure_mode or item.source, (item.frames, item.source_frames)
        items[item.id] = Truth(item.dataset, item.group, item.label, kind, *lengths)
    judges = []
    for path in sorted(labelled.folder.glob(f"{ledger.FOLDER}/*/{ledger.MANIFEST}")):
        record, rows = ledger.read_verdicts(path.parent, labelled)
        verdicts = {
            name: Prediction(*(getattr(row, column, None) for column in Prediction.__slots__))
            for name, row in rows.items()
        }
        judges.append(Judge(record.name, record.approach, record.model, verdicts=verdicts))
    manifest, price_table = labelled.manifest, labelled.folder / prices.FILE
    skipped = f"The set skipped {counted(len(manifest.skipped), 'episode')}; see {sets.MANIFEST}."
    panel = Panel(
        items,
        judges,
        is_set=True,
        balanced=manifest.balanced,
        order=[item.id for item in sets.in_random_order(labelled.items, manifest.recipe["seed"])],
        skipped=[*manifest.skipped, *(_excluded(i.id) for i in labelled.items if i.excluded)],
        prices=prices.read_prices(price_table) if price_table.exists() else {},
        notes=[*manifest.notes, skipped] if manifest.skipped else manifest.notes,
    )
    return panel, [item.id for item in labelled.items]


def _of_file(path: Path) -> tuple[Panel, list[str]]:
    """robot-eval-bench's `episodes.jsonl`, or any table with its columns. `correct` is not read."""
    sheet = read_columns(path, _READERS)
    if len(sheet) > MAX_ROWS:
        raise InputError(f"{path} is over the limit of {MAX_ROWS:,} verdicts. Split it.")
    columns = {name: _column(sheet, name) for name in _READERS}
    for name in ("dataset", "model", "approach", "failure_mode"):
        spellings: dict[str, str] = {}
        for value in filter(None, dict.fromkeys(columns[name])):
            if (earlier := spellings.setdefault(normalised_name(value), value)) != value:
                raise InputError(f"{path} spells a {name} as {earlier!r} and {value!r}. Keep one.")
    items: dict[str, Truth] = {}
    judges: dict[tuple[str, str], Judge] = {}
    # An id that several data sets use gets its data set's name as a prefix.
    all_ids, owners, balanced = [], defaultdict(set), False
    for dataset, episode in zip(columns["dataset"], columns["episode_id"], strict=True):
        owners[episode].add(dataset)
    for index, values in enumerate(zip(*columns.values(), strict=True)):
        row = dict(zip(columns, values, strict=True))
        dataset, name = row["dataset"] or path.stem, row["episode_id"]
        all_ids.append(name := f"{dataset}:{name}" if len(owners[name]) > 1 else name)
        if row["excluded"]:
            continue
        kind = row["failure_mode"] or row["source"] or "unknown"
        balanced |= row["source"] == "synthetic" or "#" in name
        truth = Truth(dataset, name.partition("#")[0], row["ground_truth"], kind, row["frames"])
        if items.setdefault(name, truth).label != truth.label:
            sheet.refuse(index, f"{name} has another label further up. Make them agree.")
        key = row["model"], row["approach"] or "unknown"
        judge = judges.setdefault(key, Judge(*key, row["model"], row["model_label"]))
        if name in judge.verdicts:
            sheet.refuse(index, f"{judge} has judged {name} further up. Keep one verdict.")
        judge.verdicts[name] = Prediction(*(row[column] for column in Prediction.__slots__))
    if not items:
        raise InputError(f"{path} has no verdict that is not excluded. Give a file of verdicts.")
    return Panel(items, list(judges.values()), is_set=False, balanced=balanced), all_ids


def _column(sheet: Sheet, name: str) -> list[Any]:
    if name in _REQUIRED or sheet.has(name):
        return sheet.values(name, _READERS[name])
    return [None] * len(sheet)


def _read_flag(text: str) -> bool | None:
    try:
        score = None if text.casefold() in ("unknown", "abstain") else read_score(text, 1)
    except ValueError:
        raise ValueError(f"is {text!r:.40}. Write true or false, or leave it empty.") from None
    return None if score is None else bool(score)


def _read_text(text: str) -> str | None:
    return None if is_nothing(text) else read_label(text)


_REQUIRED = ("model", "episode_id", "ground_truth", "predicted")
_READERS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(("model", "episode_id"), read_identifier),
    **dict.fromkeys(("dataset", "model_label", "approach", "source", "failure_mode"), _read_text),
    **dict.fromkeys(("ground_truth", "predicted", "excluded"), _read_flag),
    **dict.fromkeys(("input_tokens", "output_tokens", "frames"), partial(read_amount, whole=True)),
    **dict.fromkeys(("cost_usd", "latency_s"), read_amount),
    "confidence": partial(read_amount, limit=1),
}
