"""A trained probe as a policy."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor

from probes.envs import InputError, Observation, Protocol, Task
from probes.models.checkpoint import Checkpoint
from probes.models.probe import Model, compile_encoders
from probes.policies.base import Policy, Reply, Request
from probes.system.errors import MachineryError, one_line
from probes.system.files import plain
from probes.system.machine import usable_cores

_MAX_BATCH = 64
_COMPILED_BATCHES = (1, 4, 16, 64, 256)
# Every exact batch is padded to this size. A CPU gains little from batches, and pays for padding.
_EXACT_BATCH = {"cpu": 1, "cuda": 16}


class CheckpointPolicy(Policy):
    """With `exact`, an observation's actions are the same to the bit, whatever shares its batch."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        device: torch.device,
        *,
        exact: bool = False,
        chunk: int | None = None,
        batch_size: int | None = None,
        bf16: bool = False,
        compiled: bool = False,
    ) -> None:
        self._checkpoint = checkpoint
        self._spec = checkpoint.header.spec
        self._device = device
        self._exact = exact
        self._bf16 = bf16
        self._compiled = compiled
        self._chunk = chunk or self._spec.config.chunk
        self._probe: Model | None = None
        self.cameras = self._spec.cameras
        self.max_batch = batch_size or (_EXACT_BATCH[device.type] if exact else _MAX_BATCH)
        # A batch is padded to the least of these that holds it, or else to `max_batch`.
        self._sizes = () if exact else _COMPILED_BATCHES if compiled else range(1, self.max_batch)

    def describe(self) -> dict[str, Any]:
        header = self._checkpoint.header
        return {
            "name": "probe",
            "checkpoint_sha256": self._checkpoint.sha256,
            "step": header.step,
            "chunk": self._chunk,
            "exact_batch": self.max_batch if self._exact else None,
            "precision": "bf16" if self._bf16 else None,
            "model": self._spec.config.model_dump(),
            "trained_on": {
                **header.trained_on.model_dump(exclude={"protocol"}),
                **{key: header.trained_on.protocol[key] for key in ("cameras", "settings")},
            },
        }

    def check(self, protocol: Protocol, tasks: Sequence[Task]) -> None:
        path, trained = self._checkpoint.path, self._checkpoint.header.trained_on.protocol
        advice = f"Evaluate it with benchmark={trained['benchmark']}."
        if trained["action_space"] != plain(protocol.action_space):
            theirs, ours = trained["action_space"], protocol.action_space
            raise InputError(
                f"{path} is for another action space, {theirs['name']} "
                f"({', '.join(theirs['labels'])}); {protocol.benchmark} takes {ours.name} "
                f"({', '.join(ours.labels)}). {advice}"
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
        for task in tasks:
            for key in task.subtasks or [protocol.key_of(task)]:
                self._spec.task_index(key)

    def open(self) -> None:
        with self._turn():
            self._probe = self._checkpoint.build().to(self._device)
        if self._compiled:
            compile_encoders(self._probe)
        _SETTINGS.take(self._exact)

    def close(self) -> None:
        self._probe = None
        _SETTINGS.give_back()

    @torch.inference_mode()
    def act(self, requests: Sequence[Request]) -> Sequence[Reply]:
        assert self._probe is not None, "the policy is not open"
        observations = [request.observation for request in requests]
        size = min([self.max_batch, *(size for size in self._sizes if size >= len(requests))])
        observations += observations[-1:] * (size - len(requests))
        try:
            with self._turn(), torch.autocast(self._device.type, torch.bfloat16, self._bf16):
                actions = self._probe.predict(*self.collate(observations)).cpu().numpy()
        except RuntimeError as error:
            # The inputs were checked, so the device or the compiler failed, as for lack of memory.
            raise MachineryError(one_line(error)) from error
        return [Reply(chunk[: self._chunk]) for chunk in actions[: len(requests)]]

    def collate(self, observations: Sequence[Observation]) -> tuple[list[Tensor], Tensor, Tensor]:
        """The arguments of `Probe.predict`. Frames reach the device as they are, in uint8."""

        def batch(values: list[Any], dtype: torch.dtype) -> Tensor:
            # torch keeps pinned buffers, and gives one out again once its copy is done.
            shape, pinned = (len(values), *np.shape(values[0])), self._device.type == "cuda"
            buffer = torch.empty(shape, dtype=dtype, pin_memory=pinned)
            np.stack(values, out=buffer.numpy())
            return buffer.to(self._device, non_blocking=True)

        names = self._spec.cameras
        return (
            [batch([seen.images[name] for seen in observations], torch.uint8) for name in names],
            batch([self._spec.task_index(seen.task_key) for seen in observations], torch.int64),
            batch([seen.proprioception for seen in observations], torch.float32),
        )

    def _turn(self) -> AbstractContextManager[Any]:
        """While it traces, the compiler patches torch's modules for every thread."""
        return _COMPILER if self._compiled else nullcontext()


class _Settings:
    """torch's are global. A sweep's checkpoints overlap, so the last to close restores them."""

    def __init__(self) -> None:
        self._holders = 0
        self._undo = ExitStack()

    def take(self, exact: bool) -> None:
        self._holders += 1
        self._undo.callback(torch.set_num_threads, torch.get_num_threads())
        # The workers keep the other half of the cores busy.
        torch.set_num_threads(1 if exact else max(1, usable_cores() // 2))
        if exact:
            self._undo.enter_context(_full_precision())

    def give_back(self) -> None:
        self._holders -= 1
        if not self._holders:
            self._undo.close()


_SETTINGS, _COMPILER = _Settings(), threading.Lock()


@contextmanager
def _full_precision() -> Iterator[None]:
    """No TF32, and no choice of kernel by timing."""
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("highest")
    try:
        with torch.backends.cudnn.flags(
            True, benchmark=False, deterministic=True, allow_tf32=False
        ):
            yield
    finally:
        torch.set_float32_matmul_precision(before)
