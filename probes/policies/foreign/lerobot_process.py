"""The process that holds a lerobot checkpoint. It is run by path, and imports nothing of ours.

It answers pickled `(method, arguments)` calls on the socket whose descriptor it is given, with
`("ok", value)` or `("error", message)`. Both ends of that socket are our own.
"""

import copy
import pickle
import socket
import sys
import traceback
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace
from typing import Any


class Checkpoint:
    """A policy with the processors that were saved beside it."""

    def __init__(
        self, folder: str, device: str, stateful: bool | None, threads: int, exact: bool
    ) -> None:
        import torch
        from lerobot.configs import PreTrainedConfig
        from lerobot.policies import make_policy, make_pre_post_processors

        torch.set_num_threads(threads)
        if device == "auto":
            device = "cuda" if torch.cuda.is_available() else "cpu"
        self._config = config = PreTrainedConfig.from_pretrained(folder)
        config.pretrained_path, config.device = Path(folder), device
        if exact:  # torch's default is TF32 in convolutions.
            config.use_amp = torch.backends.cudnn.allow_tf32 = False
        if getattr(config, "pretrained_backbone_weights", None):
            config.pretrained_backbone_weights = None  # The checkpoint has them.
        features = {**config.input_features, **config.output_features}
        policy = make_policy(config, env_cfg=SimpleNamespace(features=features, features_map={}))
        before, after = make_pre_post_processors(
            config, folder, preprocessor_overrides={"device_processor": {"device": device}}
        )
        self._parts = (policy.eval(), before, after)
        self._episodes: dict[str, Any] = {}
        self._spare: list[Any] = []
        self._chunk, self._why_stateful = None, None
        if not stateful:
            try:
                self._chunk = policy.chunk_inference_spec().execution_steps
            except ValueError as error:  # It needs a history, or ensembles its chunks.
                self._why_stateful = str(error)

    def describe(self) -> dict[str, Any]:
        """`images` has the (height, width) of each frame, under the key that it is given by."""
        import torch

        config, renames = self._config, dict[str, str]()
        for step in self._parts[1].steps:
            renames |= {new: old for old, new in getattr(step, "rename_map", {}).items()}
        state, is_gpu = config.robot_state_feature, config.device.startswith("cuda")
        return {
            "type": config.type,
            "lerobot": version("lerobot"),
            "device": torch.cuda.get_device_name(config.device) if is_gpu else config.device,
            "images": {
                renames.get(key, key): list(feature.shape[1:])
                for key, feature in config.image_features.items()
                if "empty_camera" not in key
            },
            "reads_state": state is not None,
            "stateful": self._chunk is None,
            "why_stateful": self._why_stateful,
        }

    def act(self, messages: list[dict[str, Any]], handles: list[str], seed: int) -> Any:
        """(batch, steps, action). A stateful policy takes one message, and gives one step."""
        import torch
        from lerobot.processor.converters import (
            policy_output_to_transition,
            transition_to_policy_action,
        )

        torch.manual_seed(seed)
        policy, before, after = self._parts if self._chunk else self._state_of(handles[0])
        kind = torch.device(self._config.device).type
        with torch.inference_mode(), torch.autocast(kind, enabled=self._config.use_amp):
            if self._chunk:
                for part in self._parts:  # Nothing may carry over from other episodes.
                    part.reset()
            predict = policy.predict_action_chunk if self._chunk else policy.select_action
            output = policy_output_to_transition(predict(before(_collate(messages))))
            actions = after(transition_to_policy_action(output)).float().cpu()
        return (actions[:, : self._chunk] if self._chunk else actions[:, None]).tolist()

    def end(self, handle: str) -> None:
        if handle in self._episodes:
            self._spare.append(self._episodes.pop(handle))

    def _state_of(self, handle: str) -> Any:
        """Each episode has a copy of the policy and its processors. The weights are shared."""
        from lerobot.processor import bind_relative_anchor

        if handle not in self._episodes:
            shared = {id(weight): weight for weight in self._parts[0].parameters()}
            parts = self._spare.pop() if self._spare else copy.deepcopy(self._parts, shared)
            for part in parts:
                part.reset()
            bind_relative_anchor(*parts[:2])
            self._episodes[handle] = parts
        return self._episodes[handle]


def _collate(messages: list[dict[str, Any]]) -> dict[str, Any]:
    """As lerobot's evaluator does: frames become (batch, 3, height, width), from 0 to 1."""
    import numpy as np
    import torch

    batch: dict[str, Any] = {}
    for key, first in messages[0].items():
        batch[key] = [message[key] for message in messages]
        if isinstance(first, np.ndarray):
            values = torch.from_numpy(np.stack(batch[key]))
            is_frame = values.dtype == torch.uint8
            batch[key] = (
                values.permute(0, 3, 1, 2).contiguous().float() / 255 if is_frame else values
            )
    return batch


def _serve(descriptor: int) -> None:
    checkpoint = None
    with socket.socket(fileno=descriptor) as connection, connection.makefile("rb") as calls:
        while calls.peek(1):
            method, arguments = pickle.load(calls)
            try:
                checkpoint = checkpoint or Checkpoint(**arguments.pop("load"))
                answer = ("ok", getattr(checkpoint, method)(**arguments))
            except Exception as error:
                answer = ("error", "".join(traceback.format_exception_only(error)).strip())
            connection.sendall(pickle.dumps(answer))


if __name__ == "__main__":
    # Python puts a script's folder on the path, where our `lerobot.py` would hide the real one.
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != Path(__file__).parent]
    _serve(int(sys.argv[1]))
