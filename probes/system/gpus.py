"""This machine's NVIDIA GPUs, as nvidia-smi lists them. It does not import torch."""

import os
import subprocess


def visible_gpus() -> list[str]:
    """The GPUs by their names in CUDA_VISIBLE_DEVICES."""
    if (listed := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [name for name in listed.replace(" ", "").split(",") if name not in ("", "-1")]
    return [str(index) for index in range(len(gpu_models()))]


def has_visible_gpu() -> bool:
    return bool(visible_gpus() and gpu_models())


def gpu_models() -> list[str]:
    return [name for (name,) in _query("name")]


def least_free_bytes(names: list[str]) -> int | None:
    """The free memory of the fullest of these GPUs. None if it is unknown, as under MIG."""
    free = [
        int(mebibytes) * 2**20
        for index, uuid, mebibytes in (_query("index", "uuid", "memory.free") if names else ())
        if mebibytes.isdigit()
        and any(name == index or (name.startswith("GPU-") and name in uuid) for name in names)
    ]
    return min(free, default=None)


def _query(*fields: str) -> list[list[str]]:
    command = ["nvidia-smi", f"--query-gpu={','.join(fields)}", "--format=csv,noheader,nounits"]
    try:
        listed = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL, timeout=60)
    except (OSError, subprocess.SubprocessError):
        return []
    return [line.split(", ", len(fields) - 1) for line in listed.splitlines()]
