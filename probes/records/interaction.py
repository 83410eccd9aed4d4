"""An episode's interaction: what the policy saw and did, turn by turn."""

import base64
import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from PIL import Image
from pydantic import BaseModel, NonNegativeInt

from probes.envs import InputError, Observation
from probes.records import run as run_files
from probes.records.export import Exported
from probes.records.outcome import Usage
from probes.records.trace import episode_file_stem
from probes.system.files import read_record, replacing
from probes.system.text import counted

FORMAT = 1
FOLDER = "interactions"
MAX_BYTES = 2 * 2**30  # Of one episode's file, with every frame.


class Turn(BaseModel):
    """`images` are PNG files in base64. `actions` are those that were executed."""

    step: NonNegativeInt
    instruction: str
    task_key: str
    proprioception: list[float]
    images: dict[str, str]
    actions: list[list[float]] = []
    usage: Usage | None = None
    decisions: NonNegativeInt | None = None
    note: str | None = None


class Interaction(BaseModel):
    format: int = FORMAT
    turns: list[Turn] = []

    def add_observation(self, observation: Observation, step: int) -> None:
        self.turns.append(Turn(step=step, **as_json(observation)))

    def add_reply(self, report: Mapping[str, Any]) -> None:
        """Add the policy's answer to the turn that `add_observation` began."""
        self.turns[-1] = self.turns[-1].model_copy(update=report)


def as_json(observation: Observation) -> dict[str, Any]:
    """An observation as JSON, without loss. Images become PNG files in base64."""
    images = {}
    for camera, frame in observation.images.items():
        Image.fromarray(frame).save(png := io.BytesIO(), "PNG", compress_level=1)
        images[camera] = base64.b64encode(png.getvalue()).decode()
    return {
        "instruction": observation.instruction,
        "task_key": observation.task_key,
        "proprioception": observation.proprioception.tolist(),
        "images": images,
    }


def interaction_path(run: Path, task: str, episode: int) -> Path:
    return run / FOLDER / f"{episode_file_stem(task, episode)}.json"


def export_interactions(folder: Path, output: Path) -> Exported:
    """Write a run as one JSON object, holding one episode in memory at a time."""
    if not (folder / run_files.MANIFEST).is_file():
        raise InputError(f"{folder} is not a run folder, and only those export as JSON.")
    if output.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{output} is within the run that is being read. Give another --output.")
    run, unrecorded = run_files.read_run(folder), 0
    head = {"format": FORMAT, **run.record.model_dump(include={"plan", "protocol", "method"})}
    with replacing(output) as stream:
        stream.write(json.dumps(head).removesuffix("}").encode() + b', "episodes": [')
        for number, (key, outcome) in enumerate(sorted(run.outcomes.items())):
            path, turns = interaction_path(folder, *key), None
            if path.exists():
                turns = read_record(path, Interaction, FORMAT, MAX_BYTES).model_dump()["turns"]
            unrecorded += turns is None
            episode = json.dumps({**outcome.model_dump(), "turns": turns})
            stream.write((b",\n" if number else b"\n") + episode.encode())
        stream.write(b"\n]}\n")
    note = f"{counted(unrecorded, 'episode')} ran without interactions=true, and so kept no turns."
    return Exported(str(output), len(run.outcomes), [note] if unrecorded else [])
