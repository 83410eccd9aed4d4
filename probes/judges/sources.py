"""The episodes that a set can be built from: a LeRobot data set, a demo store or a run folder."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from probes.data import store as store_files
from probes.data.frames import Frames
from probes.data.readers.hub import download
from probes.data.readers.lerobot import HUB_FILES
from probes.data.readers.lerobot_files import INFO, LeRobotEpisode, LeRobotFiles
from probes.data.store import DemoStore, PlacedDemo
from probes.envs import InputError, video_stride
from probes.judges.clips import read_video
from probes.records import run as run_files
from probes.records.departures import stand_in_notes
from probes.records.groups import has_untold_goal
from probes.records.outcome import Outcome
from probes.records.readers import our_folder
from probes.records.readers.columns import ReadOptions
from probes.system.hub import is_hub_name
from probes.system.text import counted


@dataclass(frozen=True)
class Episode:
    """An episode that has been listed but not yet read."""

    id: str
    task: str
    read: Callable[[], Sequence[Frames]]  # Raises `InputError` if the episode is unreadable.
    group: str | None = None
    success: bool | None = None  # The simulator's label. None for a demo, which is a success.
    failure_mode: str | None = None
    length: int = 0  # In frames, if that is known without reading them.
    overridden: str | None = None  # The recorded text, if `task` has replaced it.
    excluded: bool = False  # By the user. It does not count towards the pairs that were asked for.

    @property
    def recorded_task(self) -> str:
        return self.task if self.overridden is None else self.overridden


@dataclass(frozen=True)
class Source:
    """`name` becomes the items' `dataset`. If `simulated`, the episodes have true labels."""

    name: str
    fps: float
    episodes: Sequence[Episode]
    simulated: bool = False
    notes: Sequence[str] = field(default_factory=list)


def open_source(path: Path, camera: str | None, name: str | None = None) -> Source:
    if is_hub_name(path):
        name, path = name or path.as_posix(), download(path.as_posix(), HUB_FILES)
    name = name or path.resolve().name
    if (path / INFO).is_file():
        return _of_lerobot(name, LeRobotFiles(path), camera)
    if store_files.is_store(path):
        return _of_store(name, DemoStore.open_complete(path), camera)
    if (path / run_files.MANIFEST).is_file():
        return _of_run(name, run_files.read_run(path), camera)
    is_sweep = path.is_dir() and our_folder(path, ReadOptions())
    raise InputError(
        f"{path} is not a LeRobot data set, demo store or run folder. "
        + ("Give one of the folders in its runs/." if is_sweep else "Check the path.")
    )


def _choose_camera(name: str, camera: str | None, offered: Sequence[str]) -> str:
    """By default, the first camera that is not on the hand, as those see little of the scene."""
    matches = [key for key in offered if camera in (None, key, key.rpartition(".")[2])]
    if not matches:
        raise InputError.unknown(f"camera of {name}", camera or "any", offered)
    return min(matches, key=lambda key: any(part in key for part in ("wrist", "hand", "gripper")))


def _of_lerobot(name: str, files: LeRobotFiles, camera: str | None) -> Source:
    key = _choose_camera(name, camera, files.cameras)

    def read(episode: LeRobotEpisode) -> Any:
        return files.read(episode, [key])[0] if episode.length else []

    episodes = [
        Episode(f"{name}:ep{e.index}", e.task, partial(read, e), length=e.length)
        for e in files.episodes
    ]
    return Source(name, files.info.fps, episodes, notes=[f"{name} is seen through {key}."])


def _of_store(name: str, store: DemoStore, camera: str | None) -> Source:
    protocol, source = store.manifest.protocol, store.manifest.source
    key = _choose_camera(name, camera, [c["name"] for c in protocol["cameras"]])

    def read(demo: PlacedDemo) -> Any:
        # Map the file anew for each demo, so that its pages are freed before the next is read.
        return copy(store).rows_of(demo, store_files.camera_column(key))

    episodes = [
        Episode(
            f"{name}:{demo.task}:ep{demo.episode}",
            store.sentence_of(demo),
            partial(read, demo),
        )
        for demo in store.demos
    ]
    stride = source.get("stride") or 1
    note = f"In {name}, a demo's last frame comes before its last action, by up to {stride} steps."
    notes = [note, *stand_in_notes(store.manifest.simulator)]
    return Source(name, protocol["control_hz"] / stride, episodes, notes=notes)


def _of_run(name: str, run: run_files.Run, camera: str | None) -> Source:
    protocol = run.record.protocol.model_dump()
    if protocol["top_score"] > 1:
        raise InputError(f"{run.folder} has chains of subtasks. Judges need one task per episode.")
    if not (run.folder / run_files.VIDEOS).is_dir():
        raise InputError(f"{run.folder} has no videos. Give its `eval` command videos=N.")
    _choose_camera(name, camera, [protocol["cameras"][0]["name"]])
    sentences = {task["name"]: task["instruction"] for task in protocol["tasks"]}

    def read(outcome: Outcome) -> Sequence[Frames]:
        if has_untold_goal(
            protocol["benchmark"], protocol["name"], outcome.condition, *outcome.key
        ):
            raise InputError(
                "It is scored on a goal that its sentence does not ask for. Evaluate with "
                "benchmark.protocol=intended."
            )
        path = run_files.video_path(run.folder, *outcome.key)
        if not path.exists():
            raise InputError("Its video is missing, or was never recorded.")
        return read_video(path) if outcome.steps else []

    episodes = [
        Episode(
            f"{name}:{outcome.task}:ep{outcome.episode}",
            outcome.instruction or sentences[outcome.task],
            partial(read, outcome),
            group=f"{name}:{outcome.start_hash}",  # Some benchmarks repeat their layouts.
            success=_did_as_told(outcome),
            failure_mode=None if _did_as_told(outcome) else _failure_mode(outcome),
        )
        for _, outcome in sorted(run.outcomes.items())
    ]
    notes = stand_in_notes(run.record.environment)
    if pending := sum(map(len, run.record.plan.episodes.values())) - len(episodes):
        notes.append(f"The set leaves out {counted(pending, 'pending episode')} of {name}.")
    filmed = sum(run_files.video_path(run.folder, *key).exists() for key in run.outcomes)
    if filmed < len(episodes):
        notes.append(
            f"Only {filmed:,} of the {len(episodes):,} episodes of {name} have a video. Those are "
            "no random sample, so their success rate is not the run's."
        )
    fps = protocol["control_hz"] / video_stride(protocol["control_hz"])
    return Source(name, fps, episodes, simulated=True, notes=notes)


def _did_as_told(outcome: Outcome) -> bool:
    """Under a swapped instruction, the score is that of the task that was not asked for."""
    return bool(outcome.score) if outcome.followed is None else outcome.followed


def _failure_mode(outcome: Outcome) -> str:
    if outcome.peak_score and outcome.followed is None:
        return "real_undone"  # It had succeeded at some step, but not at the one that counts.
    return "real_stopped" if outcome.gave_up or outcome.status != "ok" else "real"
