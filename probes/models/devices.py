"""Choosing the device that a model runs on."""

import torch

from probes.envs import InputError


def pick_device(name: str, count: int = 1) -> torch.device:
    """`auto` is the first GPU where there is one. Others are `cpu`, `cuda` and `cuda:N`.

    This machine must have `count` GPUs from that one on. Pass 0 for a device on another machine.
    """
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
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
