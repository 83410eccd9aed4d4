"""The outcome table: one policy's episodes under one condition, whichever tool ran them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from probes.records.values import OK, PENDING
from probes.stats.wald import Integers

START_KINDS = ("start_hash", "layout", "seed")

Mask = npt.NDArray[np.bool_]


@dataclass(frozen=True)
class TaskName:
    """Whatever a file says of a task. `index` counts within `suite`."""

    name: str | None = None
    sentence: str | None = None
    suite: str | None = None
    index: int | None = None

    def __str__(self) -> str:
        numbered = " ".join(str(part) for part in (self.suite, self.index) if part is not None)
        return self.name or self.sentence or numbered or "all"


@dataclass(frozen=True)
class Table:
    """Each array has an entry for each planned episode. Those with the status `pending` score 0.

    `task` indexes `tasks`. `episode` is a name within the task, and `starts` holds whichever of
    `START_KINDS` the source has. Those and `status` are text, and null where unknown.
    `settings` are what is known to move scores, and `notes` what a reader should be told.
    `step` is a checkpoint's, and `method_id` tells apart policies of one name. `demos_id`
    is the fingerprint of what it was trained on. `part` holds the cells that pick this table out of
    a larger file.
    """

    source: str
    policy: str | None
    benchmark: str | None
    condition: str | None
    top_score: int
    tasks: Sequence[TaskName]
    task: Integers
    score: Integers
    episode: pa.Array
    status: pa.Array
    starts: Mapping[str, pa.Array]
    settings: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()
    step: int | None = None
    method_id: str | None = None
    demos_id: str | None = None
    part: Mapping[str, str] = field(default_factory=dict)
    policy_columns: Sequence[str] = ()

    def start(self, kind: str) -> pa.Array:
        return self.starts.get(kind, pa.nulls(len(self.task), pa.string()))

    @property
    def layout(self) -> pa.Array:
        """Equal for the repeats of one start."""
        return self.start("layout" if "layout" in self.starts else "start_hash")

    def count_layouts(self) -> tuple[int, int]:
        """How many different starts there are, among how many episodes whose start is known."""
        layout = encode(self.layout)[0]
        known = layout >= 0
        return len(combine([self.task[known], layout[known]])[1]), int(known.sum())

    @property
    def done(self) -> Mask:
        """Whether each episode has an outcome."""
        return np.asarray(pc.not_equal(self.status, PENDING))

    @property
    def errored(self) -> Mask:
        return ~np.asarray(pc.is_in(self.status, pa.array([OK, PENDING])), bool)


def notes_of(tables: Sequence[Table]) -> list[str]:
    """Each note once: the tables of one file repeat that file's."""
    return list(dict.fromkeys(note for table in tables for note in table.notes))


def encode(texts: pa.Array) -> tuple[Integers, pa.Array]:
    """Each text's position among the distinct ones (-1 for a null), and those texts."""
    encoded = texts.dictionary_encode()
    return np.asarray(encoded.indices.fill_null(-1), np.int64), encoded.dictionary


def number_layouts(task: Integers, layout: Integers) -> Integers:
    """Number the starts from 0. Where `layout` is -1, the episode's start is its own."""
    alone = layout.max() + 1 + np.arange(len(task))
    return combine([task, np.where(layout < 0, alone, layout)])[0]


def combine(codes: Sequence[Integers]) -> tuple[Integers, Integers]:
    """Number the combinations of codes in order of first use, and give each one's first row."""
    combined = np.zeros(len(codes[0]), np.int64)
    for part in codes:
        combined, _ = encode(pa.array(combined * (part.max(initial=0) + 2) + part + 1))
    return combined, np.unique(combined, return_index=True)[1]
