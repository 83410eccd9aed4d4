"""The episodes as the page's script reads them, with as many recordings as there is room for."""

import base64
import io
import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

from probes.envs import InputError
from probes.records import interaction
from probes.records.results import Results
from probes.records.run import video_path
from probes.system.files import read_record
from probes.system.text import counted

MAX_EPISODES = 50_000

_LARGEST_INTERACTION = 64 * 2**20
_THUMBNAIL = (112, 112)
_LONGEST = 300
_MOST_TOO_LARGE = 10  # After this many recordings have not fitted, the page counts as full.

Json = dict[str, Any]


@dataclass(frozen=True)
class _Recorded:
    cell: Json
    video: Path
    turns: Path


def describe_episodes(results: Sequence[Results], room: int) -> tuple[list[Json], list[str]]:
    """A grid for each of the results, in about `room` bytes, and notes on what is left out."""
    grids, recorded, notes, shown = [], [], [], 0
    for result in results:
        if shown + len(result.table.task) > MAX_EPISODES:
            notes.append(f"{result.name} has no grid, as a page shows {MAX_EPISODES:,} episodes.")
            continue
        shown += len(result.table.task)
        grid, files = _grid(result)
        grids.append(grid)
        recorded.append(sorted(files, key=lambda episode: episode.cell["score"]))
    # The runs take turns, and each offers its failures first.
    queue = [episode for turn in itertools.zip_longest(*recorded) for episode in turn if episode]
    if left_out := _attach(queue, room - len(json.dumps(grids))):
        notes.append(
            f"The recordings of {counted(left_out, 'episode')} are left out, to keep this file "
            "small. They "
            "are in the run folders."
        )
    return grids, notes


def _grid(results: Results) -> tuple[Json, list[_Recorded]]:
    table, run, recorded = results.table, results.run, []
    tasks: list[Json] = [
        {"name": str(task), "instruction": task.sentence, "episodes": []} for task in table.tasks
    ]
    columns = (table.task.tolist(), table.episode.to_pylist(), table.score.tolist())
    for index, episode, score, status in zip(*columns, table.status.to_pylist(), strict=True):
        task = tasks[index]
        cell = {"episode": episode, "score": score, "status": status}
        task["episodes"].append(cell)
        if run and (outcome := run.outcomes.get((task["name"], int(episode)))):
            cell.update(steps=outcome.steps, calls=outcome.policy_calls)
            instruction = (
                outcome.instruction if outcome.instruction != task["instruction"] else None
            )
            texts = {"instruction": instruction, "error": outcome.error}
            cell.update({key: text[:_LONGEST] for key, text in texts.items() if text})
            video = video_path(run.folder, *outcome.key)
            turns = interaction.interaction_path(run.folder, *outcome.key)
            if video.is_file() or turns.is_file():
                cell["recorded"] = True
                recorded.append(_Recorded(cell, video, turns))
    return {"name": results.name, "top": table.top_score, "tasks": tasks}, recorded


def _attach(queue: Sequence[_Recorded], room: int) -> int:
    """Videos come before interactions, which are larger. Returns how many episodes lack either."""
    lacking = set()
    for key, read in (("video", _read_video), ("turns", _read_turns)):
        too_large, share = 0, room * 2 // 3 if key == "video" else room
        for number, episode in enumerate(queue):
            path: Path = getattr(episode, key)
            if not path.is_file():
                continue
            content = read(path, share) if too_large < _MOST_TOO_LARGE else None
            size = len(json.dumps(content))
            if content is None or size > share:
                too_large += 1
                lacking.add(number)
            else:
                episode.cell[key] = content
                room, share = room - size, share - size
    return len(lacking)


def _read_video(path: Path, room: int) -> str | None:
    if path.stat().st_size > room:
        return None
    content = path.read_bytes()
    if content[4:8] != b"ftyp":
        raise InputError(f"{path} is not an MP4 file. Restore it from a copy, or delete it.")
    return base64.b64encode(content).decode()


def _read_turns(path: Path, room: int) -> list[Json] | None:
    if room <= 0 or path.stat().st_size > _LARGEST_INTERACTION:
        return None
    turns = read_record(path, interaction.Interaction, interaction.FORMAT).turns
    return [
        {
            **turn.model_dump(include={"step", "instruction", "note", "usage"}, exclude_none=True),
            "proprioception": _rounded(turn.proprioception),
            "actions": [_rounded(action) for action in turn.actions],
            "images": dict(_thumbnails(path, turn)),
        }
        for turn in turns
    ]


def _thumbnails(path: Path, turn: interaction.Turn) -> Iterator[tuple[str, str]]:
    for camera, png in turn.images.items():
        try:
            frame = Image.open(io.BytesIO(base64.b64decode(png)), formats=["PNG"])
            frame.thumbnail(_THUMBNAIL)
            frame.convert("RGB").save(jpeg := io.BytesIO(), "JPEG", quality=70)
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise InputError(
                f"A frame in {path} is damaged. Restore the file from a copy, or delete it."
            ) from error
        yield camera, base64.b64encode(jpeg.getvalue()).decode()


def _rounded(values: Sequence[float]) -> str:
    return " ".join(f"{value:z.3g}" for value in values)
