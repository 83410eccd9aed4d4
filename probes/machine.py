"""What this machine has, for defaults and for the record."""

import math
import os
import platform
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil

_PACKAGES = ("manipaudit", "numpy", "timm", "torch", "transformers")
_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def usable_cores() -> int:
    """Within a container's or a Slurm job's limits, like `usable_memory`."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = [*_limits("cpu.max"), *_limits("cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([cores or 1, *(math.ceil(quota / period) for quota, period in quotas)])


def usable_memory() -> int:
    used = psutil.Process().memory_info().rss
    limits = [*_limits("memory.max"), *_limits("memory.limit_in_bytes")]
    return min([int(psutil.virtual_memory().available), *(limit - used for (limit,) in limits)])


def default_workers(bytes_each: int) -> int:
    return max(1, min(usable_cores(), usable_memory() // bytes_each))


def visible_gpus() -> list[str]:
    """As CUDA_VISIBLE_DEVICES would name them. Found without torch."""
    if (named := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [name for name in named.replace(" ", "").split(",") if name not in ("", "-1")]
    return [str(index) for index in range(len(gpu_models()))]


def describe_machine(device: str | None) -> dict[str, Any]:
    """`device` is where the policy's model runs, if we know of one."""
    return {
        "packages": {
            "python": platform.python_version(),
            **{package: version(package) for package in _PACKAGES},
        },
        "hardware": {
            "system": f"{platform.system()} {platform.machine()}",
            "cpu": _cpu_name(),
            "cores": usable_cores(),
            "device": device,
        },
    }


def _limits(*files: str) -> Iterator[list[int]]:
    """The numbers in these files, for each control group that we are in and that has a limit."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, group = line.split(":", 2)
        own = Path(group.lstrip("/"))
        for folder in (_CGROUPS / controllers / part for part in (own, *own.parents)):
            with suppress(OSError, ValueError):  # No limit is `max`, or else -1.
                numbers = [int(n) for name in files for n in (folder / name).read_text().split()]
                if min(numbers) > 0:
                    yield numbers


@cache
def gpu_models() -> list[str]:
    command = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    try:
        return subprocess.check_output(
            command, text=True, stderr=subprocess.DEVNULL, timeout=60
        ).splitlines()
    except (OSError, subprocess.SubprocessError):
        return []


def _cpu_name() -> str:
    details = Path("/proc/cpuinfo")
    for line in details.read_text().splitlines() if details.exists() else ():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.processor()
