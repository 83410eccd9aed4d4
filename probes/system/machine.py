"""What this machine has, for defaults and for the record."""

import math
import os
import platform
import re
import subprocess
from collections.abc import Iterator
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
    quotas = [
        numbers
        for group in _control_groups()
        for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"])
        if (numbers := _read_limit(group, *files))
    ]
    return min([cores or 1, *(math.ceil(quota / period) for quota, period in quotas)])


def usable_memory() -> int:
    rooms = [
        limit - _held(group)
        for group in _control_groups()
        for name in ("memory.max", "memory.limit_in_bytes")
        for limit in _read_limit(group, name)
    ]
    return min([int(psutil.virtual_memory().available), *rooms])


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


def _control_groups() -> Iterator[Path]:
    """The folders of all that we are in, of either version."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, group = line.split(":", 2)
        own = Path(group.lstrip("/"))
        yield from (_CGROUPS / controllers / part for part in (own, *own.parents))


def _read_limit(group: Path, *files: str) -> list[int]:
    """No numbers where there is no limit, which is written as `max` or -1."""
    try:
        numbers = [int(word) for name in files for word in (group / name).read_text().split()]
    except (OSError, ValueError):
        return []
    return numbers if min(numbers, default=0) > 0 else []


def _held(group: Path) -> int:
    """By all its processes, and without the cache of files, which gives way."""
    try:
        found = re.search(r"^(anon|total_rss) (\d+)$", (group / "memory.stat").read_text(), re.M)
    except OSError:
        return 0
    return int(found[2]) if found else 0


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
