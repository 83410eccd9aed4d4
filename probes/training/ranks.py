"""Launching DDP: this process is rank 0, and starts one more process for each other rank.

Lightning's own launchers would run the whole command again in each, demos and rollouts included.
So we start the ranks and form their process group, and Lightning sees an external cluster.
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
from lightning.fabric.plugins.environments.lightning import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy
from torch import nn

from probes.envs import InputError
from probes.system.children import child
from probes.system.errors import MachineryError
from probes.system.machine import usable_cores
from probes.training.batches import Shard

log = logging.getLogger(__name__)

_EXIT_SECONDS = 60


@dataclass(frozen=True)
class Rank:
    """`first_device` is rank 0's. On GPUs, each further rank takes the next one."""

    shard: Shard
    first_device: torch.device

    def trainer_arguments(self) -> dict[str, Any]:
        count, on_gpu = self.shard.count, self.first_device.type == "cuda"
        # Some of a backbone's weights, such as DINOv2's mask token, never get a gradient.
        ddp = DDPStrategy(find_unused_parameters=True, gradient_as_bucket_view=True)
        return {
            "accelerator": self.first_device.type,
            "devices": [self.first_device.index + rank for rank in range(count)]
            if on_gpu
            else count,
            "strategy": ddp if count > 1 else "auto",
            "use_distributed_sampler": False,
        }

    def prepare(self, model: nn.Module) -> list[Callback]:
        """Ready the model for DDP, and give the callbacks that this needs."""
        if self.shard.count == 1:
            return []
        if self.first_device.type == "cuda":
            # Not Lightning's, which drops the activations that timm fuses into its norms.
            from timm.layers.norm_act import convert_sync_batchnorm

            convert_sync_batchnorm(model)  # type: ignore[no-untyped-call]
        return [_RestoreSigterm()]

    def environment(self) -> LightningEnvironment:
        """Passing one also stops Lightning from mistaking a Slurm job for a distributed one."""
        return _ExternalLaunch(self.shard.rank)


class _RestoreSigterm(Callback):
    """Lightning answers SIGTERM with a broadcast, which deadlocks in the middle of a step."""

    def __init__(self) -> None:
        self._handler = signal.getsignal(signal.SIGTERM)

    def on_train_start(self, *_: Any, **__: Any) -> None:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, self._handler)


class _ExternalLaunch(LightningEnvironment):
    def __init__(self, rank: int) -> None:
        super().__init__()
        self._launched_as = rank

    @property
    def creates_processes_externally(self) -> bool:
        return True

    def local_rank(self) -> int:
        return self._launched_as

    def node_rank(self) -> int:
        return 0


@contextmanager
def ranks(count: int, first: torch.device, work: Callable[[Rank], None]) -> Iterator[Rank]:
    """Yield rank 0, while each other rank calls `work`, which is pickled, in its own process."""
    rank_0, *other_ranks = (Rank(Shard(rank, count), first) for rank in range(count))
    if not other_ranks:
        yield rank_0
        return
    on_gpu = first.type == "cuda"
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        stack.callback(_abort_process_group)
        others = [stack.enter_context(child(_run_rank, r, Path(folder), work)) for r in other_ranks]
        while len(list(Path(folder).glob("ready_*"))) < len(others):
            _raise_if_failed(others, 0)
            time.sleep(0.05)
        try:
            with _process_group(rank_0, Path(folder)), _exit_if_one_dies(others if on_gpu else []):
                yield rank_0
        except RuntimeError:  # As when a connection closes.
            _raise_if_failed(others, 1)
            raise
        distributed.destroy_process_group()
        _raise_if_failed(others, _EXIT_SECONDS)


def _run_rank(rank: Rank, folder: Path, work: Callable[[Rank], None]) -> None:
    (folder / f"ready_{rank.shard.rank}").touch()
    with suppress(InputError), _process_group(rank, folder):  # Rank 0 reports the same error.
        work(rank)
        distributed.destroy_process_group()


@contextmanager
def _process_group(rank: Rank, folder: Path) -> Iterator[None]:
    shard, threads = rank.shard, torch.get_num_threads()
    for variable in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):  # All are on this machine.
        os.environ.setdefault(variable, "lo" if sys.platform == "linux" else "lo0")
    backend = "nccl" if rank.first_device.type == "cuda" else "gloo"
    store = (folder / "store").as_uri()
    distributed.init_process_group(backend, store, world_size=shard.count, rank=shard.rank)
    torch.set_num_threads(max(1, min(threads, usable_cores() // shard.count)))
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def _exit_if_one_dies(others: list[Popen[bytes]]) -> Iterator[None]:
    """Gloo raises when a rank dies. NCCL would wait for it, in a call that Ctrl-C cannot end."""
    done = threading.Event()

    def watch() -> None:
        while not done.wait(_EXIT_SECONDS / 4):
            if any(process.poll() for process in others) and not done.wait(_EXIT_SECONDS / 4):
                log.error("A training process has died. Give the same command again to go on.")
                os._exit(1)  # Files are written atomically, and the other ranks die with us.

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def _abort_process_group() -> None:
    """After an error, NCCL's shutdown would wait for messages that will never come."""
    if (group := distributed.group.WORLD) is not None:
        group.abort()
        distributed.destroy_process_group()


def _raise_if_failed(others: list[Popen[bytes]], timeout: float) -> None:
    for rank, process in enumerate(others, 1):
        try:
            status = process.wait(timeout)
        except TimeoutExpired:
            continue
        if status:
            raise MachineryError(f"Training process {rank} ended with status {status}.")
