"""Every judge's verdicts beside the truth, from a set of ours or from a file of rows."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from probes.envs import InputError
from probes.judges import judging, prices, sets
from probes.judges.overrides import Overrides
from probes.judges.prices import Price
from probes.records.readers.files import read_sheet
from probes.records.readers.sheet import Sheet, simplified
from probes.records.values import (
    is_nothing,
    loosely,
    read_identifier,
    read_label,
    read_number,
    read_score,
)

MAX_ROWS = 1_000_000


@dataclass(frozen=True, slots=True)
class Truth:
    """What is known of an item. `kind` is how it fails, or else where it came from."""

    dataset: str
    group: str
    label: bool | None
    kind: str
    synthetic: bool
    frames: int | None = None
    source_frames: int | None = None


@dataclass(frozen=True, slots=True)
class Said:
    """`predicted` is None for an abstention."""

    predicted: bool | None
    confidence: float | None
    input_tokens: float | None
    output_tokens: float | None
    cost_usd: float | None
    latency_s: float | None


@dataclass(frozen=True)
class Judge:
    """`priced_as` is its model's name in a price table."""

    model: str
    approach: str
    priced_as: str
    label: str | None = None
    said: dict[str, Said] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.model}:{self.approach}"


@dataclass(frozen=True)
class Panel:
    """`items` are by id, without the excluded. In a set of ours, every judge owes each a verdict.

    `chosen`: the items were picked by their labels. `order` is the one in which to label them.
    """

    items: dict[str, Truth]
    judges: list[Judge]
    is_set: bool
    chosen: bool
    order: list[str] = field(default_factory=list)
    skipped: list[sets.Skipped] = field(default_factory=list)
    prices: dict[str, Price] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def read_panel(path: Path, overrides: Overrides) -> Panel:
    if overrides.tasks:
        raise InputError(f"{overrides.path} changes a task's text. Only `judge build` can do that.")
    # A file within a set is read with the rest of it, which knows the labels and what is pending.
    ours = [p for p in (path, *path.resolve().parents[:3]) if (p / sets.MANIFEST).is_file()]
    if path.is_dir() or (ours and path.name in (judging.VERDICTS, sets.MANIFEST, sets.ITEMS)):
        panel, known = _of_set(sets.read_set(ours[0] if ours else path))
    else:
        panel, known = _of_file(path)
    datasets = {truth.dataset for truth in panel.items.values()}
    overrides.require_known([*known, *datasets], f"in {path}")
    overrides.require_no_label_for(datasets)
    items = {}
    for name, truth in panel.items.items():
        label, excluded = overrides.relabel(name, truth.dataset, truth.label)
        if not excluded:
            items[name] = replace(truth, label=label)
    return replace(panel, items=items)


def _of_set(labelled: sets.LabelledSet) -> tuple[Panel, list[str]]:
    items = {
        item.id: Truth(
            item.dataset,
            item.group,
            item.label,
            item.failure_mode or item.source,
            item.source == "synthetic",
            item.frames,
            item.source_frames,
        )
        for item in labelled.asked
    }
    judges = []
    for manifest in sorted(labelled.folder.glob(f"{judging.FOLDER}/*/{judging.MANIFEST}")):
        record, rows = judging.read_verdicts(manifest.parent, labelled)
        said = {
            name: Said(
                r.predicted, r.confidence, r.input_tokens, r.output_tokens, None, r.latency_s
            )
            for name, r in rows.items()
        }
        judges.append(Judge(record.name, record.approach, record.model, said=said))
    built, table = labelled.manifest, labelled.folder / prices.FILE
    skipped = f"{len(built.skipped)} episodes were skipped; {sets.MANIFEST} names them."
    panel = Panel(
        items,
        judges,
        is_set=True,
        chosen=built.balanced,
        order=[item.id for item in sets.in_random_order(labelled.items, built.recipe["seed"])],
        skipped=built.skipped,
        prices=prices.read_prices(table) if table.exists() else {},
        notes=built.notes + [skipped] * bool(built.skipped),
    )
    return panel, [item.id for item in labelled.items]


def _of_file(path: Path) -> tuple[Panel, list[str]]:
    """robot-eval-bench's `episodes.jsonl`, or any table with its columns. `correct` is not read."""
    wanted = set(map(simplified, _READERS))
    sheet = read_sheet(path, lambda names: sum(simplified(name) in wanted for name in names))
    sheet = sheet.keep(sheet.filled())
    if len(sheet) > MAX_ROWS:
        raise InputError(f"{path} is over the limit of {MAX_ROWS:,} verdicts. Split it.")
    columns = {name: _column(sheet, name, read) for name, read in _READERS.items()}
    for name in ("dataset", "model", "approach", "failure_mode"):
        spellings: dict[str, str] = {}
        for value in filter(None, dict.fromkeys(columns[name])):
            if (earlier := spellings.setdefault(loosely(value), value)) != value:
                raise InputError(f"{path} spells a {name} as {earlier!r} and {value!r}. Keep one.")
    items: dict[str, Truth] = {}
    judges: dict[tuple[str, str], Judge] = {}
    known, owners = [], defaultdict(set)
    for dataset, episode in zip(columns["dataset"], columns["episode_id"], strict=True):
        owners[episode].add(dataset)
    for index, values in enumerate(zip(*columns.values(), strict=True)):
        row = dict(zip(columns, values, strict=True))
        dataset, name = row["dataset"] or path.stem, row["episode_id"]
        known.append(name := f"{dataset}:{name}" if len(owners[name]) > 1 else name)
        if row["excluded"]:
            continue
        kind = row["failure_mode"] or row["source"] or "unknown"
        synthetic = row["source"] == "synthetic" or "#" in name
        truth = Truth(
            dataset, name.partition("#")[0], row["ground_truth"], kind, synthetic, row["frames"]
        )
        if items.setdefault(name, truth).label != truth.label:
            sheet.refuse(index, f"{name} has another label further up. Make them agree.")
        key = row["model"], row["approach"] or "unknown"
        judge = judges.setdefault(key, Judge(*key, row["model"], row["model_label"]))
        if name in judge.said:
            sheet.refuse(index, f"{judge} has judged {name} further up. Keep one verdict.")
        judge.said[name] = Said(*(row[column] for column in Said.__slots__))
    if not items:
        raise InputError(f"{path} has no verdict that is not excluded. Give a file of verdicts.")
    chosen = any(truth.synthetic for truth in items.values())
    return Panel(items, list(judges.values()), is_set=False, chosen=chosen), known


def _column(sheet: Sheet, name: str, read: Callable[[str], Any]) -> list[Any]:
    if name not in _REQUIRED and simplified(name) not in map(simplified, sheet.names):
        return [None] * len(sheet)
    codes, values = sheet.parse(sheet.named(name), read)
    return [values[code] for code in codes]


def _read_flag(text: str) -> bool | None:
    try:
        score = None if text.casefold() in ("unknown", "abstain") else read_score(text, 1)
    except ValueError:
        raise ValueError(f"is {text!r:.40}. Write true or false, or leave it empty.") from None
    return None if score is None else bool(score)


def _read_amount(text: str, most: float = float("inf"), whole: bool = False) -> float | None:
    if is_nothing(text):
        return None
    number = read_number((read_label(text) or "") if whole else text)  # A count may be 1,234.
    value = -1.0 if number is None else float(number[0]) / (100 if number[1] else 1)
    if not 0 <= value <= most:
        raise ValueError(f"is {text!r:.40}. Write a number from 0{' to 1' * (most == 1)}.")
    return value


def _read_text(text: str) -> str | None:
    return None if is_nothing(text) else read_label(text)


_REQUIRED = ("model", "episode_id", "ground_truth", "predicted")
_READERS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(("model", "episode_id"), read_identifier),
    **dict.fromkeys(("dataset", "model_label", "approach", "source", "failure_mode"), _read_text),
    **dict.fromkeys(("ground_truth", "predicted", "excluded"), _read_flag),
    **dict.fromkeys(("input_tokens", "output_tokens", "frames"), partial(_read_amount, whole=True)),
    **dict.fromkeys(("cost_usd", "latency_s"), _read_amount),
    "confidence": partial(_read_amount, most=1),
}
