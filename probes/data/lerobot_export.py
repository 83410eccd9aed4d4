"""Writing a demo store as a LeRobot v3.0 data set. Frames are PNG, and so lose nothing."""

import io
import json
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from probes.data.readers.lerobot import image_key
from probes.data.samples import all_demos
from probes.data.store import ACTIONS, PROPRIOCEPTION, DemoStore, PlacedDemo, camera_column
from probes.envs import InputError
from probes.system.files import write_json
from probes.system.progress import progress_bar

_DATA_PATH = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
_FILES_IN_A_CHUNK = 1000
_QUANTILES = (1, 10, 50, 90, 99)
_FRAMES_FOR_STATISTICS = 500
_COUNTERS = ("frame_index", "episode_index", "index", "task_index")


def export_lerobot(store: DemoStore, output: Path) -> int:
    """Returns the number of demos. The folder appears whole or not at all."""
    demos = all_demos(store)
    if store.frames != store.steps:
        raise InputError(
            f"A LeRobot data set has a frame for every action, and {store.folder} has fewer. "
            "Collect the demos with data.stride=1."
        )
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise InputError(f"{output} exists already. Give another --output.")
    output.absolute().parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=output.absolute().parent) as scratch:
        _Writer(store, demos, folder := Path(scratch, "set")).write()
        folder.rename(output)
    return len(store.demos)


class _Writer:
    def __init__(self, store: DemoStore, demos: Sequence[PlacedDemo], folder: Path) -> None:
        self._store = store
        self._folder = folder
        self._protocol = protocol = store.manifest.protocol
        self._fps = round(protocol["control_hz"])
        self._demos = demos
        self._tasks = list(dict.fromkeys(map(self._store.sentence_of, self._demos)))
        self._images = {image_key(c["name"]): camera_column(c["name"]) for c in protocol["cameras"]}
        self._vectors = {"observation.state": PROPRIOCEPTION, "action": ACTIONS}

    def write(self) -> None:
        episodes, first = [], 0
        with progress_bar("Exporting demos", len(self._demos), "demo") as bar:
            for index, demo in enumerate(self._demos):
                chunk, file = divmod(index, _FILES_IN_A_CHUNK)
                path = _DATA_PATH.format(chunk_index=chunk, file_index=file)
                self._write_table(path, self._rows(demo, index, first))
                episodes.append(
                    {
                        "episode_index": index,
                        "tasks": [self._store.sentence_of(demo)],
                        "length": demo.steps,
                        "data/chunk_index": chunk,
                        "data/file_index": file,
                        "dataset_from_index": first,
                        "dataset_to_index": first + demo.steps,
                        "meta/episodes/chunk_index": 0,
                        "meta/episodes/file_index": 0,
                    }
                )
                first += demo.steps
                bar.update()
        self._write_table(
            "meta/episodes/chunk-000/file-000.parquet", pa.Table.from_pylist(episodes)
        )
        self._write_table("meta/tasks.parquet", _task_table(self._tasks))
        write_json(self._folder / "meta/stats.json", self._statistics())
        write_json(self._folder / "meta/info.json", self._info())

    def _rows(self, demo: PlacedDemo, index: int, first: int) -> pa.Table:
        steps, columns = np.arange(demo.steps), dict[str, Any]()
        image = pa.struct({"bytes": pa.binary(), "path": pa.string()})
        for key, column in self._images.items():
            columns[key] = pa.array(
                [{"bytes": _png(f)} for f in self._store.rows_of(demo, column)], image
            )
        for key, column in self._vectors.items():
            values = self._store.rows_of(demo, column)
            columns[key] = pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
        columns["timestamp"] = (steps / self._fps).astype(np.float32)
        counts = (steps, index, first + steps, self._tasks.index(self._store.sentence_of(demo)))
        return pa.table(columns | dict(zip(_COUNTERS, np.broadcast_arrays(*counts), strict=True)))

    def _statistics(self) -> dict[str, Any]:
        """Those of images are for each channel, of values from 0 to 1, on a sample of pixels."""
        store = self._store
        statistics = {k: _summarize(store.column(column)) for k, column in self._vectors.items()}
        for key, column in self._images.items():
            frames = store.column(column)[:: max(1, store.frames // _FRAMES_FOR_STATISTICS)]
            stride = max(1, frames.shape[1] // 64)
            statistics[key] = _summarize(frames[:, ::stride, ::stride].reshape(-1, 3, 1, 1) / 255)
        return {key: {**values, "count": [store.steps]} for key, values in statistics.items()}

    def _info(self) -> dict[str, Any]:
        def feature(dtype: str, shape: Sequence[int], names: Any = None) -> dict[str, Any]:
            return {"dtype": dtype, "shape": shape, "names": names}

        columns, protocol = self._store.manifest.columns, self._protocol
        state, actions = protocol["proprioception"], protocol["action_space"]["labels"]
        return {
            "codebase_version": "v3.0",
            "robot_type": protocol["action_space"]["name"],
            "total_episodes": len(self._demos),
            "total_frames": self._store.steps,
            "total_tasks": len(self._tasks),
            "chunks_size": _FILES_IN_A_CHUNK,
            "fps": self._fps,
            "splits": {"train": f"0:{len(self._demos)}"},
            "data_path": _DATA_PATH,
            "video_path": None,
            "features": {
                **{
                    key: feature("image", columns[column].shape, ["height", "width", "channel"])
                    for key, column in self._images.items()
                },
                "observation.state": feature("float32", [len(state)], state),
                "action": feature("float32", [len(actions)], actions),
                "timestamp": feature("float32", [1]),
                **{key: feature("int64", [1]) for key in _COUNTERS},
            },
        }

    def _write_table(self, name: str, table: pa.Table) -> None:
        (path := self._folder / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(table, path)


def _png(frame: npt.NDArray[np.uint8]) -> bytes:
    Image.fromarray(frame).save(file := io.BytesIO(), "PNG", compress_level=1)
    return file.getvalue()


def _summarize(rows: npt.NDArray[Any]) -> Mapping[str, Any]:
    values = np.asarray(rows, np.float64)
    statistics = {name: getattr(values, name)(axis=0) for name in ("min", "max", "mean", "std")}
    statistics |= {f"q{q:02d}": np.percentile(values, q, axis=0) for q in _QUANTILES}
    return {name: statistic.tolist() for name, statistic in statistics.items()}


def _task_table(sentences: Sequence[str]) -> pa.Table:
    """lerobot reads it with pandas, and expects the sentences to be the index."""
    columns = [
        {"name": name, "field_name": name, "pandas_type": kind, "numpy_type": dtype}
        for name, kind, dtype in (("task_index", "int64", "int64"), ("task", "unicode", "object"))
    ]
    pandas = {"index_columns": ["task"], "columns": [c | {"metadata": None} for c in columns]}
    table = pa.table({"task_index": range(len(sentences)), "task": sentences})
    return table.replace_schema_metadata({"pandas": json.dumps(pandas)})
