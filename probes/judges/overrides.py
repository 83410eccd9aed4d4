"""A user's corrections: a table of `item`, with a `task` text, a `label`, or both."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from probes.envs import InputError
from probes.records.readers.files import read_columns
from probes.records.readers.sheet import Sheet
from probes.records.values import is_nothing, read_score


@dataclass(frozen=True)
class Overrides:
    """Corrections by an item's id or a data set's name. A label of None means `exclude`."""

    path: Path | None = None
    tasks: dict[str, str] = field(default_factory=dict)
    labels: dict[str, bool | None] = field(default_factory=dict)

    def require_known(self, names: Collection[str], within: str) -> None:
        """Refuse an unknown name, as ignoring it would leave the wrong label in place."""
        if unknown := sorted({*self.tasks, *self.labels} - set(names)):
            raise InputError(
                f"{self.path} names {unknown[0]!r:.200}, which is not {within}. Ids look like "
                f"{max(names, default='NAME:ep3')!r:.200}. Correct or remove that row."
            )

    def require_no_label_for(self, datasets: Collection[str]) -> None:
        if named := [name for name in datasets if self.labels.get(name) is not None]:
            raise InputError(
                f"{self.path} labels all of {named[0]}. A whole data set can only be excluded."
            )

    def relabel(self, item: str, dataset: str, label: bool | None) -> tuple[bool | None, bool]:
        """An item's label, and whether it is excluded. Excluding a demo also excludes its copy."""
        demo = item.rpartition("#")[0]
        if item in self.labels:
            return (label, True) if self.labels[item] is None else (self.labels[item], False)
        return label, any(self.labels.get(parent, True) is None for parent in (demo, dataset))


def read_overrides(path: Path | None) -> Overrides:
    if path is None:
        return Overrides()
    sheet = read_columns(path, ("item", "task", "label"))
    present = [name for name in ("task", "label") if sheet.has(name)]
    if not present:
        raise InputError(f"{path} needs the column item, and task or label.")
    items, overrides = sheet.texts("item"), Overrides(path)
    maps: dict[str, dict[str, Any]] = {"task": overrides.tasks, "label": overrides.labels}
    for column in present:
        for row, (item, text) in enumerate(zip(items, sheet.texts(column), strict=True)):
            if is_nothing(text):
                continue
            value = text if column == "task" else _read_label(sheet, row, text)
            if maps[column].setdefault(item, value) != value:
                sheet.refuse(row, f"{item} has another {column} further up. Keep one.")
    return overrides


def _read_label(sheet: Sheet, row: int, text: str) -> bool | None:
    if text.casefold() in ("exclude", "excluded"):
        return None
    try:
        return bool(read_score(text, 1))
    except ValueError:
        sheet.refuse(row, f"label is {text!r:.40}. Write success, failure or exclude.")
