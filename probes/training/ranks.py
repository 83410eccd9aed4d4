"""The processes of a training under DDP. This one is the first, and starts the others.

Lightning's own launchers would run the whole command again in each, demos and rollouts included.
"""

import logging
import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import Popen, TimeoutExpired
from typing import Any

import torch
import torch.distributed as distributed
from lightning import Callback
from lightning.pytorch.plugins.environments import LightningEnvironment  # type: ignore[attr-defined]
from lightning.pytorch.strategies import DDPStrategy
from timm.layers.norm_act import convert_sync_batchnorm
from torch import nn

from probes.envs import InputError
from probes.system.children import child
from probes.system.errors import MachineryError
from probes.system.machine import usable_cores
from probes.training.datamodule import Share

log = logging.getLogger(__name__)

_PARTING_SECONDS = 60


@dataclass(frozen=True)
class Rank:
    """`first` is the first rank's device. On GPUs, each further rank has the next."""

    share: Share
    first: torch.device

    def trainer_arguments(self) -> dict[str, Any]:
        count, on_gpu = self.share.count, self.first.type == "cuda"
        # Some of a backbone's weights, such as DINOv2's mask token, never get a gradient.
        ddp = DDPStrategy(find_unused_parameters=True, gradient_as_bucket_view=True)
        return {
            "accelerator": self.first.type,
            "devices": [self.first.index + rank for rank in range(count)] if on_gpu else count,
            "strategy": ddp if count > 1 else "auto",
            "use_distributed_sampler": False,
        }

    def prepare(self, model: nn.Module) -> list[Callback]:
        """Ready the model for DDP, and give the callbacks that this needs."""
        if self.share.count == 1:
            return []
        if self.first.type == "cuda":
            # Not Lightning's, which drops the activations that timm fuses into its norms.
            convert_sync_batchnorm(model)  # type: ignore[no-untyped-call]
        return [_KeepTermination()]

    def environment(self) -> LightningEnvironment:
        """Naming one also stops Lightning from taking a Slurm job for a distributed one."""
        return _Started(self.share.rank)


class _KeepTermination(Callback):
    """Lightning answers SIGTERM with a broadcast, which deadlocks in the middle of a step."""

    def __init__(self) -> None:
        self._handler = signal.getsignal(signal.SIGTERM)

    def on_train_start(self, *_: Any, **__: Any) -> None:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, self._handler)


class _Started(LightningEnvironment):
    def __init__(self, rank: int) -> None:
        super().__init__()
        self._rank = rank

    @property
    def creates_processes_externally(self) -> bool:
        return True

    def local_rank(self) -> int:
        return self._rank

    def node_rank(self) -> int:
        return 0


@contextmanager
def ranks(count: int, first: torch.device, work: Callable[[Rank], None]) -> Iterator[Rank]:
    """The block is the first rank's work. Each of the others does `work`, which is pickled."""
    ours, *theirs = (Rank(Share(rank, count), first) for rank in range(count))
    if not theirs:
        yield ours
        return
    on_gpu = first.type == "cuda"
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        stack.callback(_abandon)
        others = [stack.enter_context(child(_assist, r, Path(folder), work)) for r in theirs]
        while len(list(Path(folder).glob("ready_*"))) < len(others):
            _require_well(others, 0)
            time.sleep(0.05)
        try:
            with _joined(ours, Path(folder)), _watching(others if on_gpu else []):
                yield ours
        except RuntimeError:  # As when a connection closes.
            _require_well(others, 1)
            raise
        distributed.destroy_process_group()
        _require_well(others, _PARTING_SECONDS)


def _assist(rank: Rank, folder: Path, work: Callable[[Rank], None]) -> None:
    (folder / f"ready_{rank.share.rank}").touch()
    with suppress(InputError), _joined(rank, folder):  # The first rank meets it too, and says so.
        work(rank)
        distributed.destroy_process_group()


@contextmanager
def _joined(rank: Rank, folder: Path) -> Iterator[None]:
    share, threads = rank.share, torch.get_num_threads()
    for variable in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):  # All are on this machine.
        os.environ.setdefault(variable, "lo" if sys.platform == "linux" else "lo0")
    backend = "nccl" if rank.first.type == "cuda" else "gloo"
    store = (folder / "store").as_uri()
    distributed.init_process_group(backend, store, world_size=share.count, rank=share.rank)
    torch.set_num_threads(max(1, min(threads, usable_cores() // share.count)))
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def _watching(others: list[Popen[bytes]]) -> Iterator[None]:
    """Gloo raises when a rank dies. NCCL would wait for it, in a call that Ctrl-C cannot end."""
    done = threading.Event()

    def watch() -> None:
        while not done.wait(_PARTING_SECONDS / 4):
            if any(process.poll() for process in others) and not done.wait(_PARTING_SECONDS / 4):
                log.error("A training process has died. Give the same command again to go on.")
                os._exit(1)  # Every file is whole at all times, and the others die with us.

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def _abandon() -> None:
    """After an error. Destroying NCCL's group would wait for what the others never sent."""
    if distributed.is_initialized() and distributed.get_backend() == "nccl":
        distributed.distributed_c10d._abort_process_group()
    elif distributed.is_initialized():
        distributed.destroy_process_group()


def _require_well(others: list[Popen[bytes]], patience: float) -> None:
    for rank, process in enumerate(others, 1):
        try:
            status = process.wait(patience)
        except TimeoutExpired:
            continue
        if status:
            raise MachineryError(f"Training process {rank} ended with status {status}.")
