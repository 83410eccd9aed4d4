"""Choosing the device that a model runs on, and the precision of its float32 arithmetic."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import torch

from probes.envs import InputError
from probes.system.gpus import has_visible_gpu

log = logging.getLogger(__name__)


def pick_device(name: str, count: int = 1) -> torch.device:
    """`auto` is the first GPU where there is one. Others are `cpu`, `cuda` and `cuda:N`.

    This machine must have `count` GPUs from that one on. Pass 0 for a device on another machine.
    """
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
        if name == "cpu":
            _warn_if_a_gpu_is_unused()
    if name == "cpu":
        return torch.device("cpu")
    index = int(name.partition(":")[2] or 0)
    if count and index + count > torch.cuda.device_count():
        asked = f"device={name}" + (f" trainer.devices={count}" if count > 1 else "")
        raise InputError(
            f"{asked} was asked for, but torch sees {torch.cuda.device_count()} CUDA "
            "devices. Give device=auto, or run `manipaudit doctor`."
        )
    return torch.device("cuda", index)


def describe_device(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"


def require_precision(device: torch.device, key: str, precision: str) -> None:
    if precision == "tf32" and device.type != "cuda":
        raise InputError(f"{key}=tf32 needs a GPU, and the device is the CPU. Leave it out.")


@contextmanager
def float32_arithmetic(tf32: bool) -> Iterator[None]:
    """Allow or forbid TF32 in matrix products, and in convolutions, where torch's default is on.

    torch has an old and a new switch for each, and reading an old one raises once a user's code has
    set the new one alone. So we read the new ones, and keep the two kinds in agreement.
    """
    backends: Any = torch.backends
    convolutions = (backends.cudnn.conv, backends.cudnn.rnn)
    switches = (backends.cuda.matmul, backends.mkldnn.matmul, backends.mkldnn.conv, *convolutions)
    before = [switch.fp32_precision for switch in switches]
    old_matmul, old_cudnn = "highest", True
    with suppress(RuntimeError):
        old_matmul = torch.get_float32_matmul_precision()
    with suppress(RuntimeError):
        old_cudnn = backends.cudnn.allow_tf32
    torch.set_float32_matmul_precision("high" if tf32 else "highest")
    backends.cudnn.allow_tf32 = tf32
    backends.mkldnn.conv.fp32_precision = "ieee"
    for switch in convolutions:
        switch.fp32_precision = "tf32" if tf32 else "ieee"
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(old_matmul)
        backends.cudnn.allow_tf32 = old_cudnn
        for switch, precision in zip(switches, before, strict=True):
            switch.fp32_precision = precision


@cache
def _warn_if_a_gpu_is_unused() -> None:
    if has_visible_gpu():
        log.warning("This machine has a GPU, but torch cannot use it. Run `manipaudit doctor`.")
