"""Checkpoint files, which hold only tensors and plain values. See docs/formats.md."""

import hashlib
import io
import json
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel, ConfigDict, PositiveInt, ValidationError
from torch import Tensor

from probes.envs import InputError
from probes.models import backbones
from probes.models.base import Model, find_model
from probes.models.encoder import ImageEncoder
from probes.models.spec import ProbeSpec
from probes.system.errors import first_problem, one_line
from probes.system.files import check_format, replacing
from probes.system.sections import optional

FORMAT = 1
FOLDER = "checkpoints"
SUFFIX = ".ckpt"

_PREFIX = "probe."  # The model's attribute in the Lightning module.


class TrainedOn(BaseModel):
    """The demos behind a checkpoint, with the protocol and renderer that recorded them."""

    model_config = ConfigDict(frozen=True)

    protocol: dict[str, Any]
    renderer: dict[str, Any] | None  # Unknown for an imported data set.
    source: str
    condition: str | None = None  # The condition that scripted demos started in.
    demos: int
    fingerprint: str
    checksum: str | None = optional(None)  # Of their contents, if they came from `data.path`.


class Header(BaseModel):
    """A checkpoint's metadata. `final_step` is the step at which its training will end."""

    model_config = ConfigDict(frozen=True)

    step: PositiveInt
    final_step: PositiveInt
    spec: ProbeSpec
    trained_on: TrainedOn
    recipe: dict[str, Any]


@dataclass(frozen=True)
class Checkpoint:
    """A checkpoint file that has passed its hash check. `build` loads the weights."""

    path: Path
    header: Header
    sha256: str

    def build(self) -> Model:
        content = read_content(self.path)
        if content["sha256"] != self.sha256:
            raise InputError(f"{self.path} was replaced while this command ran. Run it again.")
        spec = self.header.spec
        weights = {key.removeprefix(_PREFIX): value for key, value in content["state_dict"].items()}
        try:
            encoder = None
            if spec.architecture is not None:
                backbone = backbones.rebuild(spec.architecture, spec.config.image_size)
                encoder = ImageEncoder(backbone, spec.config)
            model = find_model(spec.config).from_spec(spec, encoder)
            model.load_state_dict(weights)
        except (KeyError, RuntimeError, ValidationError) as error:
            raise InputError(
                f"The weights in {self.path} do not fit its model ({one_line(error)}). "
                "For a timm backbone, install the version of timm that it was trained with."
            ) from error
        return model.eval()


def open_checkpoint(path: Path) -> Checkpoint:
    content = read_content(path)
    try:
        return Checkpoint(path, Header.model_validate(content), content["sha256"])
    except ValidationError as error:
        raise InputError(f"{path} is not a valid checkpoint: {first_problem(error)}.") from error


def list_checkpoints(training_folder: Path) -> list[Path]:
    """A training folder's checkpoint files, earliest first."""
    paths = (training_folder / FOLDER).glob(f"step_*{SUFFIX}")
    return sorted(paths, key=lambda path: (len(path.name), path.name))


def read_content(path: Path) -> dict[str, Any]:
    """All that a checkpoint holds, checked against its hash. Never runs code from the file."""
    if not path.is_file():
        hint = "For a training folder, give run=DIR." if path.is_dir() else "Check the path."
        raise InputError(f"There is no checkpoint file at {path}. {hint}")
    inode = path.stat().st_ino
    try:
        return _read_and_verify(path)
    except InputError:
        if path.stat().st_ino == inode:
            raise
        return _read_and_verify(path)  # A running training replaced the file as we read it.


def write_content(path: Path, content: Mapping[str, Any]) -> None:
    """Write a header's fields, `state_dict` and any training state."""
    stamped = {**content, "format": FORMAT, "sha256": _digest(content)}
    # Through memory, as torch reports a full disk as an obscure RuntimeError.
    buffer = io.BytesIO()
    torch.save(stamped, buffer)
    with replacing(path) as stream:
        stream.write(buffer.getbuffer())


def write_model(path: Path, header: Header, model: Model) -> None:
    weights = {f"{_PREFIX}{name}": tensor for name, tensor in model.state_dict().items()}
    write_content(path, {**header.model_dump(), "state_dict": weights})


def drop_training_state(path: Path) -> None:
    """Keep only what evaluation needs. The checkpoint's hash stays the same."""
    content = read_content(path)
    if "optimizer_states" in content:
        write_content(path, {key: content[key] for key in (*Header.model_fields, "state_dict")})


def hash_weights(weights: Mapping[str, Tensor], description: Any) -> str:
    """The SHA-256 of named tensors together with a JSON value."""
    digest = hashlib.sha256(json.dumps(description, sort_keys=True).encode())
    for name in sorted(weights):
        tensor = weights[name].detach().cpu().contiguous()
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(tensor.reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def _read_and_verify(path: Path) -> dict[str, Any]:
    damaged = f"{path} is cut short or damaged. Copy it again, or use another checkpoint."
    if not zipfile.is_zipfile(path):
        raise InputError(damaged)
    try:
        content: dict[str, Any] = torch.load(path, "cpu", weights_only=True, mmap=True)
    except Exception as error:  # torch raises many types of error for a bad file.
        raise InputError(
            f"{path} is damaged, or is not a checkpoint of tensors and plain values "
            f"({type(error).__name__}). Give a file that `manipaudit train` wrote."
        ) from error
    check_format(path, content, FORMAT)
    try:
        intact = content["sha256"] == _digest(content)
    except (AttributeError, KeyError, TypeError):
        intact = False
    if not intact:
        raise InputError(damaged)
    return content


def _digest(content: Mapping[str, Any]) -> str:
    return hash_weights(content["state_dict"], content["spec"])
