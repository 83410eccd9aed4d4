"""Reading a checkpoint that the paper's own code wrote, and renaming its weights to ours."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel, ConfigDict, PositiveInt, ValidationError
from torch import Tensor

from probes.envs import InputError
from probes.system.errors import first_problem

# Its action statistics are numpy arrays. numpy 1 and 2 pickle them under different names.
_REBUILD_ARRAY = np.empty(0).__reduce__()[0]
_ARRAYS: list[Any] = [
    *((_REBUILD_ARRAY, f"numpy.{core}.multiarray._reconstruct") for core in ("core", "_core")),
    *(np.ndarray, np.dtype, np.dtypes.Float32DType),
]

_BACKBONE = "encoder.backbone.network"
_RENAMED = {
    r"visual_encoder\.(cls_token|mask_token)": rf"{_BACKBONE}.embeddings.\1",
    r"visual_encoder\.pos_embed": f"{_BACKBONE}.embeddings.position_embeddings",
    r"visual_encoder\.patch_embed\.proj": f"{_BACKBONE}.embeddings.patch_embeddings.projection",
    r"visual_encoder\.norm": f"{_BACKBONE}.layernorm",
    r"visual_encoder\.blocks": f"{_BACKBONE}.encoder.layer",
    r"attn\.proj": "attention.o_proj",
    r"ls(\d)\.gamma": r"layer_scale\1.lambda1",
    r"task_embed(ding)?": "task_codes",
    r"proprio_encoder\.0": "proprioception.1",
    r"proprio_encoder\.2": "proprioception.3",
    r"action_head": "head",
}
_NOT_WEIGHTS = ("mean", "std", "state_mean", "state_std")


class PaperCheckpoint(BaseModel):
    """`cfg` is the config of its training. Only CALVIN's have a `task_vocab`."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    step: PositiveInt
    cfg: dict[str, Any]
    model: dict[str, Tensor]
    action_mean: np.ndarray
    action_std: np.ndarray
    task_vocab: list[str] | None = None


def read_paper_checkpoint(path: Path) -> PaperCheckpoint:
    """Never runs code from the file."""
    advice = "Give one of the paper's files, such as libero_spatial/step13425.pt."
    if not path.is_file():
        raise InputError(f"There is no file at {path}. {advice}")
    try:
        with torch.serialization.safe_globals(_ARRAYS):
            content = torch.load(path, "cpu", weights_only=True, mmap=True)
    except Exception as error:  # torch raises many types of error for a bad file.
        raise InputError(
            f"{path} is damaged, or holds more than tensors and plain values "
            f"({type(error).__name__}). {advice}"
        ) from error
    try:
        return PaperCheckpoint.model_validate(content)
    except ValidationError as error:
        raise InputError(f"{path}: {first_problem(error)}. {advice}") from error


def renamed_weights(weights: Mapping[str, Tensor], reads_state: bool) -> dict[str, Tensor]:
    ours = {}
    for name, tensor in weights.items():
        if name in _NOT_WEIGHTS:
            continue
        new_name = name
        for pattern, replacement in _RENAMED.items():
            new_name = re.sub(pattern, replacement, new_name)
        if "attn.qkv" in name:
            for part, third in zip("qkv", tensor.chunk(3), strict=True):
                ours[new_name.replace("attn.qkv", f"attention.{part}_proj")] = third
        else:
            ours[new_name] = tensor
    if reads_state:
        # Its head reads the proprioception before the task code, and ours after it.
        first, code = ours["head.0.weight"], ours["task_codes.weight"].shape[1]
        state = len(ours["proprioception.3.weight"])
        widths = [first.shape[1] - state - code, state, code]
        images, states, codes = torch.split(first, widths, dim=1)
        ours["head.0.weight"] = torch.cat([images, codes, states], dim=1)
    return ours
