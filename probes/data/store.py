"""The demo store: append-only arrays, and a journal of the demos that are complete in them.

See docs/formats.md. A demo's arrays are written before its line in the journal, so a reader never
sees a partly written demo.
"""

import math
import os
import uuid
import zlib
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import numpy.typing as npt
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, NonNegativeInt, PositiveInt

from probes.envs import InputError, Protocol, find_benchmark
from probes.system.cache import cache_folder
from probes.system.files import (
    fingerprint,
    plain,
    read_record,
    replacing,
    require_kind,
    require_unchanged,
    stamp,
    write_json,
)
from probes.system.journal import append_bytes, append_row, prepare_to_append, read_rows
from probes.system.locks import locked
from probes.system.recorded_protocol import under_condition

FORMAT = 1
MANIFEST = "store.json"
JOURNAL = "demos.jsonl"
SCALING_ACTIONS = "scaling_actions.npy"

ACTIONS = "actions"
PROPRIOCEPTION = "proprioception"
FRAME_STEPS = "frame_steps"


def camera_column(name: str) -> str:
    return f"camera_{name}"


class Demo(BaseModel):
    """One attempt at a demonstration. A failed attempt has no steps or frames in the arrays.

    `instruction` is its first sentence, and `poses` are the objects' poses at its start, if known.
    """

    model_config = ConfigDict(frozen=True)

    task: str
    episode: NonNegativeInt
    task_key: str
    instruction: str | None = None
    start_hash: str | None
    poses: dict[str, list[FiniteFloat]] | None = None
    steps: NonNegativeInt
    frames: NonNegativeInt


class PlacedDemo(Demo):
    """A line of the journal: a demo, and its offsets in the arrays."""

    first_step: NonNegativeInt
    first_frame: NonNegativeInt


class Column(BaseModel):
    """One row's type and shape. `actions` has a row for each step, the others for each frame."""

    dtype: Literal["<f4", "<i4", "|u1"]
    shape: tuple[PositiveInt, ...]

    @property
    def row_bytes(self) -> int:
        return np.dtype(self.dtype).itemsize * math.prod(self.shape)


class Manifest(BaseModel):
    """`source` says where the demos came from. `complete` is false while more are to come."""

    format: int = FORMAT
    id: str
    complete: bool
    protocol: dict[str, Any]
    source: dict[str, Any]
    simulator: dict[str, Any]
    columns: dict[Annotated[str, Field(pattern=r"^\w+$")], Column]  # Names are also file names.


def is_store(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


class DemoStore:
    """A view of a store as it was when opened. It can be sent to other processes."""

    def __init__(self, folder: Path) -> None:
        if not (folder / MANIFEST).is_file():
            raise InputError(f"{folder} is not a demo store. `manipaudit collect` makes one.")
        self.manifest = read_record(folder / MANIFEST, Manifest, FORMAT)
        self.folder = folder
        self.attempts = [demo for _, demo in read_rows(folder / JOURNAL, PlacedDemo)]
        self.demos = [demo for demo in self.attempts if demo.steps]
        self.steps = max((demo.first_step + demo.steps for demo in self.demos), default=0)
        self.frames = max((demo.first_frame + demo.frames for demo in self.demos), default=0)
        self._maps: dict[str, npt.NDArray[Any]] = {}
        for name, column in self.manifest.columns.items():
            path = self.column_path(name)
            if (path.stat().st_size if path.exists() else 0) < self._rows(name) * column.row_bytes:
                raise InputError(f"{path} is cut short. Copy it again, or delete {folder}.")

    @classmethod
    def open_complete(cls, folder: Path) -> Self:
        store = cls(folder)
        if not store.manifest.complete:
            raise InputError(
                f"The demos in {folder} are still being collected, or their collection was "
                "interrupted. Let the collect command finish, or run it again."
            )
        return store

    def column(self, name: str) -> npt.NDArray[Any]:
        """All rows of a column, mapped read-only."""
        if name not in self._maps:
            column = self.manifest.columns[name]
            shape = (self._rows(name), *column.shape)
            self._maps[name] = np.memmap(self.column_path(name), column.dtype, "r", shape=shape)
        return self._maps[name]

    def rows_of(self, demo: PlacedDemo, name: str) -> npt.NDArray[Any]:
        """One demo's part of a column."""
        first, count = _span(demo, name)
        return self.column(name)[first : first + count]

    def sentence_of(self, demo: Demo) -> str:
        """An imported demo records no instruction, so it gets that of its task or subtask."""
        protocol = self.manifest.protocol
        task = next(task for task in protocol["tasks"] if task["name"] == demo.task)
        if demo.instruction or not task.get("subtasks"):
            return demo.instruction or str(task["instruction"])
        sentences = find_benchmark(protocol["benchmark"]).instructions
        return next(sentence for sentence, key in sentences.items() if key == demo.task_key)

    def checksum(self, demos: Sequence[PlacedDemo]) -> str:
        """Of these demos' rows. It is kept in the cache until the store's files change."""
        stamps = [stamp(self.column_path(name)) for name in self.manifest.columns]
        rows = [(d.first_step, d.steps, d.first_frame, d.frames) for d in demos]
        kept = cache_folder() / "checksums" / fingerprint([self.manifest.id, stamps, rows])
        if not kept.exists():
            checksum = 0
            for name, demo in product(sorted(self.manifest.columns), demos):
                checksum = zlib.crc32(self.rows_of(demo, name).data, checksum)
            with locked(kept.parent, wait=True), replacing(kept) as stream:
                stream.write(f"{checksum:08x}".encode())
        return kept.read_text()

    @property
    def layouts(self) -> int:
        """The number of layouts that episodes cycle through, or 1 if starts do not repeat."""
        name = self.manifest.source.get("condition")
        conditions = self.manifest.protocol["conditions"]
        return next((c.get("layouts") for c in conditions if c["name"] == name), None) or 1

    def column_path(self, name: str) -> Path:
        return self.folder / f"{name}.bin"

    def _rows(self, name: str) -> int:
        return self.steps if name == ACTIONS else self.frames

    def __getstate__(self) -> dict[str, Any]:
        # Pickling a memory map would copy its whole file.
        return {**self.__dict__, "_maps": {}}


class StoreWriter:
    """Adds demos to a new or existing store. The caller holds the folder's lock."""

    def __init__(
        self, folder: Path, protocol: Protocol, source: dict[str, Any], simulator: dict[str, Any]
    ) -> None:
        require_kind(folder, MANIFEST, contents=(JOURNAL,))
        origin = {"protocol": plain(protocol), "source": source, "simulator": simulator}
        if not (folder / MANIFEST).exists():
            fresh = Manifest(
                id=uuid.uuid4().hex, complete=False, columns=_columns(protocol, source), **origin
            )
            write_json(folder / MANIFEST, fresh.model_dump())
        self._store = DemoStore(folder)
        self.source = source
        self.attempts = self._store.attempts
        records = (self._store.manifest.model_dump(), origin)
        require_unchanged(folder, *(under_condition(r, source.get("condition")) for r in records))
        prepare_to_append(folder / JOURNAL)
        self._steps, self._frames = self._store.steps, self._store.frames

    def add(self, demo: Demo, arrays: Mapping[str, npt.ArrayLike]) -> None:
        """Append an attempt. If it succeeded, `arrays` has its rows of every column."""
        placed = PlacedDemo(**demo.model_dump(), first_step=self._steps, first_frame=self._frames)
        for name, column in self._store.manifest.columns.items() if demo.steps else ():
            rows = np.asarray(arrays[name], column.dtype)
            first, count = _span(placed, name)
            if rows.shape != (count, *column.shape):
                raise ValueError(f"{name} has shape {rows.shape}, not {(count, *column.shape)}")
            path = self._store.column_path(name)
            if path.exists():  # Drop any rows that an interrupted write left behind.
                os.truncate(path, first * column.row_bytes)
            append_bytes(path, rows.tobytes())
        append_row(self._store.folder / JOURNAL, placed)
        self._steps += demo.steps
        self._frames += demo.frames
        self.attempts.append(placed)

    def mark(self, complete: bool) -> None:
        manifest = self._store.manifest
        if manifest.complete != complete:
            manifest.complete = complete
            write_json(self._store.folder / MANIFEST, manifest.model_dump())


def _span(demo: PlacedDemo, column: str) -> tuple[int, int]:
    """The demo's first row in a column, and its number of rows."""
    return (demo.first_step, demo.steps) if column == ACTIONS else (demo.first_frame, demo.frames)


def _columns(protocol: Protocol, source: Mapping[str, Any]) -> dict[str, Column]:
    size = source.get("image_size")
    return {
        ACTIONS: Column(dtype="<f4", shape=(protocol.action_space.width,)),
        FRAME_STEPS: Column(dtype="<i4", shape=()),
        PROPRIOCEPTION: Column(dtype="<f4", shape=(len(protocol.proprioception),)),
        **{
            camera_column(camera.name): Column(
                dtype="|u1", shape=(size or camera.height, size or camera.width, 3)
            )
            for camera in protocol.cameras
        },
    }
