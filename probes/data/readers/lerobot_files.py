"""Reads the files of a LeRobot data set, v2.1 or v3.0, for any robot."""

import io
import json
import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image
from pydantic import BaseModel, PositiveFloat, PositiveInt, ValidationError

from probes.data.frames import Frames
from probes.data.readers.base import reading, require_size
from probes.envs import InputError
from probes.system.errors import first_problem
from probes.system.files import read_json

INFO = "meta/info.json"
_EPISODES = "meta/episodes.jsonl"

# A field of a path template. `str.format` would let a file reach into Python's objects.
_FIELD = re.compile(r"\{(\w+)(?::(0\d)d)?\}")
_VERSIONS = ("v2.0", "v2.1", "v3.0")


class _Feature(BaseModel):
    dtype: str
    shape: list[int]


class _Info(BaseModel):
    codebase_version: str
    fps: PositiveFloat
    chunks_size: PositiveInt
    data_path: str
    video_path: str | None = None
    features: dict[str, _Feature]


@dataclass(frozen=True)
class LeRobotEpisode:
    """`meta` is its row of the episodes' table, and `file` the Parquet file with its steps."""

    index: int
    task: str
    length: int
    file: Path
    meta: Mapping[str, Any]


class LeRobotFiles:
    def __init__(self, root: Path) -> None:
        self.root = root
        try:
            self.info = _Info.model_validate(read_json(root / INFO))
        except ValidationError as error:
            raise InputError(
                f"{root / INFO}: {first_problem(error)}. Give a LeRobot data set of v2.1 or v3.0."
            ) from error
        if self.info.codebase_version not in _VERSIONS:
            raise InputError(
                f"{root} is a LeRobot data set of {self.info.codebase_version!r:.20}. "
                "Convert it to v2.1 or v3.0."
            )
        self._packed = self.info.codebase_version == "v3.0"  # Many episodes to a file.
        self.cameras = [k for k, f in self.info.features.items() if f.dtype in ("image", "video")]
        self._only: set[int] | None = None

    @cached_property
    def episodes(self) -> list[LeRobotEpisode]:
        return self._list_episodes()

    @property
    def has_a_file_for_each_episode(self) -> bool:
        return not self._packed

    def sentences(self) -> set[str]:
        return set(self._tasks().values())

    def keep_only(self, sentences: Collection[str], cameras: Sequence[str]) -> list[str]:
        """Leave out the other episodes, by meta/ alone. Returns the files that the rest need."""
        with reading(self.root / "meta"):
            rows = [r for r in self._table(_EPISODES) if any(t in sentences for t in r["tasks"])]
            self._only = {row["episode_index"] for row in rows}
        paths = []
        for index in sorted(self._only):
            fields = {"episode_index": index, "episode_chunk": index // self.info.chunks_size}
            file = self.root / self._relative(self.info.data_path, fields)
            paths += self.files_of(LeRobotEpisode(index, "", 0, file, {}), cameras)
        return [path.relative_to(self.root).as_posix() for path in paths]

    def files_of(self, episode: LeRobotEpisode, keys: Sequence[str]) -> list[Path]:
        videos = [key for key in keys if self.info.features[key].dtype == "video"]
        return [episode.file, *(self._video(episode, key)[0] for key in videos)]

    def read(self, episode: LeRobotEpisode, keys: Sequence[str]) -> list[npt.NDArray[Any]]:
        """Each key's values, with a row for each step. Frames are (steps, height, width, 3)."""
        features = {key: self.info.features[key] for key in keys}
        place = f"{episode.file}, episode {episode.index}"
        require_size(place, episode.length * sum(math.prod(f.shape) for f in features.values()))
        columns = [key for key, feature in features.items() if feature.dtype != "video"]
        with reading(episode.file):
            only_this = [("episode_index", "=", episode.index)]
            table = pq.read_table(
                episode.file, columns=["frame_index", *columns], filters=only_this
            )
            table = table.sort_by("frame_index")
            if table["frame_index"].to_pylist() != list(range(episode.length)):
                raise ValueError(f"episode {episode.index} does not have each of its frames once")
            values = {key: _values(table[key], features[key]) for key in columns}
        return [values[key] if key in values else self._decode(episode, key) for key in keys]

    def first_frames(self, episode: LeRobotEpisode, cameras: Sequence[str]) -> list[Frames]:
        if all(self.info.features[key].dtype == "video" for key in cameras):
            return [self._decode(replace(episode, length=1), key)[0] for key in cameras]
        return [frames[0] for frames in self.read(episode, cameras)]

    def _list_episodes(self) -> list[LeRobotEpisode]:
        """Like lerobot, take each episode's file and task from the data rows, not from meta/."""
        tasks = self._tasks()
        rows = self._table("meta/episodes/*/*.parquet" if self._packed else _EPISODES)
        located: dict[int, tuple[Path, str, int]] = {}
        for file in sorted(self.root.glob(self._relative(self.info.data_path, None))):
            with reading(file):
                keys = ["episode_index", "task_index"]
                counts = (
                    pq.read_table(file, columns=keys).group_by(keys).aggregate([([], "count_all")])
                )
                for group in counts.to_pylist():
                    index = group["episode_index"]
                    if index in located:
                        raise InputError(
                            f"Episode {index} of {self.root} has two tasks, or is in two files. "
                            "Give a data set with one task and one file for each episode."
                        )
                    located[index] = (file, tasks[group["task_index"]], group["count_all"])
        if self._only is not None:
            rows = [row for row in rows if row["episode_index"] in self._only]
            located = {index: located[index] for index in self._only & located.keys()}
        episodes = []
        with reading(self.root / "meta"):
            for meta in sorted(rows, key=lambda row: row["episode_index"]):
                index = meta["episode_index"]
                file, task, length = located.pop(index, (self.root, "", 0))
                if length != meta["length"]:
                    raise self._incomplete(f"{length} of episode {index}'s {meta['length']} steps")
                episodes.append(LeRobotEpisode(index, task, length, file, meta))
        if located:
            raise self._incomplete(f"no entry in meta/ for episode {min(located)}")
        return episodes

    def _incomplete(self, problem: str) -> InputError:
        return InputError(f"{self.root} has {problem}. Download or copy the data set again.")

    def _tasks(self) -> dict[int, str]:
        rows = self._table("meta/tasks.parquet" if self._packed else "meta/tasks.jsonl")
        with reading(self.root / "meta"):
            # In v3.0 the text is a pandas index, which may have no name.
            return {r["task_index"]: str(r[_text_key(r)] or "") for r in rows}

    def _table(self, pattern: str) -> list[dict[str, Any]]:
        rows = []
        for path in sorted(self.root.glob(pattern)) or [self.root / pattern]:
            with reading(path):
                if path.suffix == ".parquet":
                    names = [n for n in pq.read_schema(path).names if not n.startswith("stats/")]
                    rows += pq.read_table(path, columns=names).to_pylist()
                else:
                    with path.open(encoding="utf-8-sig") as lines:
                        rows += [json.loads(line) for line in lines if line.strip()]
        return rows

    def _video(self, episode: LeRobotEpisode, key: str) -> tuple[Path, float]:
        """The file that holds an episode's frames, and the second at which they begin."""
        fields: dict[str, Any] = {"video_key": key, "episode_index": episode.index}
        fields["episode_chunk"] = episode.index // self.info.chunks_size
        with reading(self.root / "meta"):
            for name in ("chunk_index", "file_index", "from_timestamp") if self._packed else ():
                fields[name] = episode.meta[f"videos/{key}/{name}"]
            path = self.root / self._relative(self.info.video_path or "", fields)
        return path, fields.get("from_timestamp", 0.0)

    def _relative(self, template: str, fields: Mapping[str, Any] | None) -> str:
        """Fill in a path template. With no `fields`, turn it into a glob pattern."""
        path = _FIELD.sub(lambda m: format(fields[m[1]], m[2] or "") if fields else "*", template)
        parts = PurePosixPath(path).parts
        if not parts or parts[0] == "/" or ".." in parts or "**" in path:
            raise InputError(
                f"{self.root / INFO} names {template!r:.80}, which is outside the folder."
            )
        return path

    def _decode(self, episode: LeRobotEpisode, key: str) -> Frames:
        import av  # Only videos need it.

        path, start = self._video(episode, key)
        frames: list[npt.NDArray[Any]] = []
        # Naming the format keeps FFmpeg from following a playlist to other files or hosts.
        with reading(path), av.open(path, format="mp4") as container:
            stream = container.streams.video[0]
            container.seek(max(0, round((start - 0.5 / self.info.fps) * av.time_base)))
            for frame in container.decode(stream):
                step = round((frame.time - start) * self.info.fps)
                if step > len(frames) or step == episode.length:
                    break
                if step == len(frames):
                    frames.append(frame.to_ndarray(format="rgb24"))
            if len(frames) < episode.length:
                raise ValueError(f"it lacks frame {len(frames)} of episode {episode.index}")
            return np.stack(frames)


def _text_key(row: Mapping[str, Any]) -> str:
    return "task" if "task" in row else "__index_level_0__"


def _values(column: pa.ChunkedArray, feature: _Feature) -> npt.NDArray[Any]:
    if feature.dtype != "image":
        return np.array(column.to_pylist(), np.float32).reshape(len(column), -1)
    files = (io.BytesIO(cell["bytes"].as_py()) for cell in column)
    images = (Image.open(file, formats=["PNG", "JPEG"]).convert("RGB") for file in files)
    return np.stack([np.asarray(image) for image in images])
