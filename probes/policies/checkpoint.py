"""A checkpoint as a policy."""

import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor

from probes.envs import InputError, Protocol, Task
from probes.models.base import Model, find_model
from probes.models.batch import Batch
from probes.models.checkpoint import Checkpoint
from probes.models.devices import float32_arithmetic, require_precision
from probes.policies.base import Policy, Reply, Request
from probes.system.errors import MachineryError, one_line
from probes.system.files import plain
from probes.system.machine import policy_threads

_MAX_BATCH = 64
_COMPILED_BATCHES = (1, 4, 16, 64, 256)
# A GPU's exact batches are all padded to this size.
_EXACT_BATCH = {"cpu": 1, "cuda": 16}


class CheckpointPolicy(Policy):
    """With `exact`, a request gets bit-identical actions whatever else is in its batch."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        device: torch.device,
        *,
        exact: bool = False,
        chunk: int | None = None,
        batch_size: int | None = None,
        precision: str = "fp32",
        compiled: bool = False,
    ) -> None:
        self._checkpoint = checkpoint
        self._spec = checkpoint.header.spec
        self.device = device
        self._exact = exact
        require_precision(device, "policy.precision", precision)
        self._precision = precision
        self._compiled = compiled
        self._chunk = chunk or self._spec.config.chunk
        self._model: Model | None = None
        self.cameras = self._spec.cameras
        self.max_batch = batch_size or (_EXACT_BATCH[device.type] if exact else _MAX_BATCH)
        # A batch is padded to the smallest of these sizes that fits, or else to `max_batch`.
        self._sizes = () if exact else _COMPILED_BATCHES if compiled else range(1, self.max_batch)

    def describe(self) -> dict[str, Any]:
        header = self._checkpoint.header
        reads_language = find_model(self._spec.config).reads_language
        pretrained = {"backbone": self._spec.architecture, "language": self._spec.text_encoder}
        revisions = {k: v["revision"] for k, v in pretrained.items() if v and v.get("revision")}
        return {
            "name": "language control" if reads_language else "probe",
            **({"reads_language": True} if reads_language else {}),
            "checkpoint_sha256": self._checkpoint.sha256,
            "step": header.step,
            "chunk": self._chunk,
            "exact_batch": self.max_batch if self._exact else None,
            "precision": None if self._precision == "fp32" else self._precision,
            "model": self._spec.config.model_dump(),
            **({"revisions": revisions} if revisions else {}),
            "trained_on": {
                **header.trained_on.model_dump(exclude={"protocol"}),
                **{key: header.trained_on.protocol[key] for key in ("cameras", "settings")},
            },
        }

    def check(self, protocol: Protocol, tasks: Sequence[Task]) -> None:
        path, trained = self._checkpoint.path, self._checkpoint.header.trained_on.protocol
        advice = f"Evaluate it with benchmark={trained['benchmark']}."
        if trained["action_space"] != plain(protocol.action_space):
            old, new = trained["action_space"], protocol.action_space
            raise InputError(
                f"{path} is for another action space, {old['name']} "
                f"({', '.join(old['labels'])}); {protocol.benchmark} takes {new.name} "
                f"({', '.join(new.labels)}). {advice}"
            )
        if trained["setup"].get("training_data") != protocol.setup.get("training_data"):
            raise InputError(f"{path} was trained on other data than this benchmark's. {advice}")
        reads_state = self._spec.config.proprioception
        if reads_state and trained["proprioception"] != list(protocol.proprioception):
            raise InputError(f"{path} reads other proprioception than this benchmark's. {advice}")
        if self._chunk > self._spec.config.chunk:
            raise InputError(
                f"policy.chunk={self._chunk} is more than the {self._spec.config.chunk} actions "
                f"that {path} predicts. Ask for that many or fewer."
            )
        if self._spec.accepted_tasks is not None:
            for task in tasks:
                for key in task.subtasks or [protocol.key_of(task)]:
                    self._spec.task_index(key)  # Raises for a task that it was not trained on.

    def open(self) -> None:
        self._loaded_model()
        _SETTINGS.acquire(self._exact, tf32=self._precision == "tf32")

    def close(self) -> None:
        self._model = None
        _SETTINGS.release()

    @torch.inference_mode()
    def act(self, requests: Sequence[Request]) -> Sequence[Reply]:
        if self._exact and self.device.type == "cpu":
            # On some CPUs a row's sums depend on its place in the batch, through its alignment.
            return [reply for request in requests for reply in self._act([request], size=1)]
        size = min([self.max_batch, *(size for size in self._sizes if size >= len(requests))])
        return self._act(requests, size)

    def _act(self, requests: Sequence[Request], size: int) -> list[Reply]:
        model = self._loaded_model()
        padded = [*requests, *[requests[-1]] * (size - len(requests))]
        try:
            with (
                self._compiler_lock(),
                torch.autocast(self.device.type, torch.bfloat16, self._precision == "bf16"),
            ):
                actions = model.sample_actions(self.collate(padded)).cpu().numpy()
        except RuntimeError as error:
            # The inputs were checked, so the device or the compiler is at fault.
            raise MachineryError(one_line(error)) from error
        return [Reply(chunk[: self._chunk]) for chunk in actions[: len(requests)]]

    def collate(self, requests: Sequence[Request]) -> Batch:
        """Frames go to the device in uint8, and the model converts them there."""

        def stack(values: list[Any], dtype: torch.dtype) -> Tensor:
            # torch caches pinned buffers, and reuses one once its copy has finished.
            shape, pinned = (len(values), *np.shape(values[0])), self.device.type == "cuda"
            buffer = torch.empty(shape, dtype=dtype, pin_memory=pinned)
            np.stack(values, out=buffer.numpy())
            return buffer

        observations = [request.observation for request in requests]
        frames = ([seen.images[name] for seen in observations] for name in self._spec.cameras)
        return Batch(
            cameras=[stack(camera, torch.uint8) for camera in frames],
            proprioception=stack([seen.proprioception for seen in observations], torch.float32),
            instructions=[seen.instruction for seen in observations],
            task_keys=[seen.task_key for seen in observations],
            seeds=np.array([request.seed for request in requests]),
            steps=np.array([request.step for request in requests]),
        ).to(self.device, non_blocking=True)

    def _loaded_model(self) -> Model:
        """A policy that wraps this one need not pass on `open`."""
        if self._model is None:
            with self._compiler_lock():
                self._model = self._checkpoint.build().to(self.device)
            if self._compiled:
                self._model.compile_encoders()
        return self._model

    def _compiler_lock(self) -> AbstractContextManager[Any]:
        """While it traces, the compiler patches torch's modules for every thread."""
        return _COMPILER if self._compiled else nullcontext()


class _TorchSettings:
    """torch's settings are global and a sweep's policies overlap, so the last one restores them."""

    def __init__(self) -> None:
        self._holders = 0
        self._undo = ExitStack()

    def acquire(self, exact: bool, tf32: bool) -> None:
        self._holders += 1
        self._undo.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(policy_threads(exact))
        self._undo.enter_context(float32_arithmetic(tf32))
        if exact:  # cuDNN's autotuning picks kernels by their timing.
            for flag, value in (("benchmark", False), ("deterministic", True)):
                cudnn = torch.backends.cudnn
                self._undo.callback(setattr, cudnn, flag, getattr(cudnn, flag))
                setattr(cudnn, flag, value)

    def release(self) -> None:
        self._holders -= 1
        if not self._holders:
            self._undo.close()


_SETTINGS, _COMPILER = _TorchSettings(), threading.Lock()
