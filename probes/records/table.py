"""The outcome table: one policy's episodes under one condition, whichever tool ran them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from probes.records.identity import Identity
from probes.records.statuses import OK, PENDING
from probes.stats.arrays import Integers
from probes.system.text import as_one_line

START_KINDS = ("start_hash", "layout", "seed")
LAYOUT_KINDS = {"layout", "start_hash"}  # Those that show which episodes repeat a start.
# What an export says of the policy that made it, besides its name.
ORIGIN_COLUMNS = ("policy_hash", "weights_hash", "policy_models", "trained_on")
# Scores that differ in one of these settings come from different tests.
TEST_SETTINGS = ("split", "protocol", "horizon")
EXPORTED_SETTINGS = (
    *TEST_SETTINGS,
    *("simulator seed", "renderer", "executed chunk", "stand-in assets"),
    *("cameras", "rendering", "simulator"),
)

Mask = npt.NDArray[np.bool_]


@dataclass(frozen=True)
class TaskName:
    """The names that a file has for a task. `index` is the task's number within `suite`."""

    name: str | None = None
    sentence: str | None = None
    suite: str | None = None
    index: int | None = None

    def __str__(self) -> str:
        numbered = " ".join(str(part) for part in (self.suite, self.index) if part is not None)
        return as_one_line(self.name or self.sentence or numbered or "all")


@dataclass(frozen=True)
class Table:
    """Each array has an entry for each planned episode. A pending episode has the score 0."""

    source: str
    policy: str | None
    benchmark: str | None
    condition: str | None
    top_score: int
    tasks: Sequence[TaskName]
    task: Integers  # Indexes `tasks`.
    score: Integers
    episode: pa.Array  # Text that names the episode within its task, or null if unknown.
    status: pa.Array  # Text: OK, PENDING or a kind of error.
    starts: Mapping[str, pa.Array]  # Text or null, for each of START_KINDS that the source has.
    settings: Mapping[str, str] = field(default_factory=dict)  # Those known to change scores.
    notes: Sequence[str] = ()  # For the user.
    step: int | None = None  # The checkpoint's training step.
    method_id: str | None = None  # Distinguishes policies that have the same name.
    identity: Identity = field(default_factory=Identity)  # Of a user's policy.
    demos_id: str | None = None  # The fingerprint of the training demos.
    part: Mapping[str, str] = field(default_factory=dict)  # The cells that select it from its file.
    policy_columns: Sequence[str] = ()
    seed: Integers | None = None  # Numbers the training seeds from 0, if it holds several.
    copies: int = 1  # How often it holds each episode, if its seeds were repeated for pairing.
    extended: bool = False  # Episodes were added to its plan after some had been played.
    partial: bool = False  # Its file is known to lack some of the run's episodes.
    cut_short_by: str | None = None  # The setting that left its pending episodes out on purpose.
    assumes_layouts: bool = False  # Its file does not record them.
    rounds: int | None = None  # With `stop_early`: how many of each task's episodes decided.
    origin: Mapping[str, str] = field(default_factory=dict)  # Its cells of ORIGIN_COLUMNS.
    cost: pa.Array | None = None  # Each episode's safety cost or null, if the benchmark has one.

    def keep(self, rows: Mask) -> Self:
        return replace(
            self,
            task=self.task[rows],
            score=self.score[rows],
            episode=self.episode.filter(rows),
            status=self.status.filter(rows),
            starts={kind: values.filter(rows) for kind, values in self.starts.items()},
            seed=None if self.seed is None else self.seed[rows],
            cost=None if self.cost is None else self.cost.filter(rows),
        )

    def start(self, kind: str) -> pa.Array:
        return self.starts.get(kind, pa.nulls(len(self.task), pa.string()))

    @property
    def layout(self) -> pa.Array:
        """A label that is equal for episodes with the same start."""
        return self.start("layout" if "layout" in self.starts else "start_hash")

    @property
    def layout_numbers(self) -> Integers:
        return number_layouts(self.task, encode(self.layout)[0])

    @property
    def seed_numbers(self) -> Integers:
        return np.zeros_like(self.task) if self.seed is None else self.seed

    @property
    def seeds(self) -> int:
        return int(self.seed_numbers.max()) + 1

    def count_layouts(self) -> tuple[int, int]:
        """The number of distinct starts, and the number of episodes whose start is known."""
        layout = encode(self.layout)[0]
        known = layout >= 0
        return len(combine([self.task[known], layout[known]])[1]), int(known.sum())

    @property
    def repeats_layouts(self) -> bool:
        layouts, episodes = self.count_layouts()
        return layouts < episodes

    @property
    def done(self) -> Mask:
        """Whether each episode has an outcome."""
        return np.asarray(pc.not_equal(self.status, PENDING))

    @property
    def is_complete(self) -> bool:
        return bool(self.done.all()) and not self.partial

    @property
    def is_stopped(self) -> bool:
        """Whether its pending episodes were left out on purpose, once a decision was reached."""
        return bool(self.rounds) and not self.done.all()

    @property
    def errored(self) -> Mask:
        return ~np.asarray(pc.is_in(self.status, pa.array([OK, PENDING])), bool)


def notes_of(tables: Sequence[Table]) -> list[str]:
    """The tables' notes without duplicates, as tables from one file share that file's notes."""
    return list(dict.fromkeys(note for table in tables for note in table.notes))


def encode(texts: pa.Array) -> tuple[Integers, pa.Array]:
    """Each text's position among the distinct ones (-1 for a null), and those texts."""
    encoded = texts.dictionary_encode()
    return np.asarray(encoded.indices.fill_null(-1), np.int64), encoded.dictionary


def number_layouts(task: Integers, layout: Integers) -> Integers:
    """Number the starts from 0. An episode whose `layout` is -1 gets a number to itself."""
    alone = layout.max() + 1 + np.arange(len(task))
    return combine([task, np.where(layout < 0, alone, layout)])[0]


def combine(codes: Sequence[Integers]) -> tuple[Integers, Integers]:
    """Group rows by several (rows,) arrays: each row's group number, and each group's first row."""
    combined = np.zeros(len(codes[0]), np.int64)
    for part in codes:
        combined, _ = encode(pa.array(combined * (part.max(initial=0) + 2) + part + 1))
    return combined, np.unique(combined, return_index=True)[1]
