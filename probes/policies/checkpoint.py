"""A trained probe as a policy."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from probes.envs import InputError, Observation, Protocol, Task
from probes.errors import MachineryError, one_line
from probes.files import plain
from probes.models.checkpoint import Checkpoint
from probes.models.probe import Model
from probes.policies.base import Policy, Reply, Request

_MAX_BATCH = 64
# Every exact batch is padded to this size. A CPU gains little from batches, and pays for padding.
_EXACT_BATCH = {"cpu": 1, "cuda": 16}


class CheckpointPolicy(Policy):
    """With `exact`, an observation's actions are the same to the bit, whatever shares its batch."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        device: torch.device,
        *,
        threads: int = 1,
        exact: bool = False,
        chunk: int | None = None,
        batch_size: int | None = None,
    ) -> None:
        self._checkpoint = checkpoint
        self._spec = checkpoint.header.spec
        self._device = device
        self._exact = exact
        self._threads = 1 if exact else threads
        self._chunk = chunk or self._spec.config.chunk
        self._probe: Model | None = None
        self._settings = ExitStack()
        self.cameras = self._spec.cameras
        self.max_batch = batch_size or (_EXACT_BATCH[device.type] if exact else _MAX_BATCH)

    def describe(self) -> dict[str, Any]:
        header = self._checkpoint.header
        return {
            "name": "probe",
            "checkpoint_sha256": self._checkpoint.sha256,
            "step": header.step,
            "chunk": self._chunk,
            "exact_batch": self.max_batch if self._exact else None,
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
        self._probe = self._checkpoint.build().to(self._device)
        self._settings.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(self._threads)
        if self._exact:
            self._settings.enter_context(_full_precision())

    def close(self) -> None:
        self._probe = None
        self._settings.close()

    @torch.inference_mode()
    def act(self, requests: Sequence[Request]) -> Sequence[Reply]:
        assert self._probe is not None, "the policy is not open"
        observations = [request.observation for request in requests]
        if self._exact:
            observations += observations[-1:] * (self.max_batch - len(requests))
        try:
            actions = self._probe.predict(*self.collate(observations)).cpu().numpy()
        except RuntimeError as error:
            # The inputs were checked, so this is the device's failure, such as a lack of memory.
            raise MachineryError(one_line(error)) from error
        return [Reply(chunk[: self._chunk]) for chunk in actions[: len(requests)]]

    def collate(self, observations: Sequence[Observation]) -> tuple[list[Tensor], Tensor, Tensor]:
        """The arguments of `Probe.predict`."""

        def batch(values: list[Any]) -> Tensor:
            return torch.from_numpy(np.stack(values)).to(self._device)

        return (
            [batch([seen.images[name] for seen in observations]) for name in self._spec.cameras],
            batch([self._spec.task_index(seen.task_key) for seen in observations]),
            batch([seen.proprioception for seen in observations]),
        )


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
