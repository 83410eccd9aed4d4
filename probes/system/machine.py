"""This machine's cores, memory and GPUs, for choosing defaults and for the run record."""

import math
import os
import platform
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

import psutil

from probes.system.version import VERSION

_PACKAGES = ("numpy", "timm", "torch", "transformers")
_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class Hardware:
    system: str
    cpu: str
    cores: int
    device: str | None  # Where the policy's model runs, if we know.


@dataclass(frozen=True)
class Machine:
    packages: dict[str, str]
    hardware: Hardware


def usable_cores() -> int:
    """The cores within the limits of a container or a Slurm job."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = [
        numbers
        for group in _control_groups()
        for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"])
        if (numbers := _read_limit(group, *files))
    ]
    return min([cores or 1, *(math.ceil(quota / period) for quota, period in quotas)])


def usable_memory() -> int:
    """The free bytes within the limits of a container or a Slurm job."""
    free = [
        limit - _memory_in_use(group)
        for group in _control_groups()
        for name in ("memory.max", "memory.limit_in_bytes")
        for limit in _read_limit(group, name)
    ]
    return min([int(psutil.virtual_memory().available), *free])


def default_workers(bytes_each: int) -> int:
    return max(1, min(usable_cores(), usable_memory() // bytes_each))


def visible_gpus() -> list[str]:
    """The GPUs by their names in CUDA_VISIBLE_DEVICES. It does not import torch."""
    if (listed := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [name for name in listed.replace(" ", "").split(",") if name not in ("", "-1")]
    return [str(index) for index in range(len(gpu_models()))]


def describe_machine(device: str | None) -> Machine:
    packages = {"python": platform.python_version(), "manipaudit": VERSION}
    packages |= {name: version(name) for name in _PACKAGES}
    system = f"{platform.system()} {platform.machine()}"
    return Machine(packages, Hardware(system, _cpu_name(), usable_cores(), device))


def _control_groups() -> Iterator[Path]:
    """The folders of this process's cgroups and their parents, under cgroup v1 or v2."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, group = line.split(":", 2)
        path = Path(group.lstrip("/"))
        yield from (_CGROUPS / controllers / part for part in (path, *path.parents))


def _read_limit(group: Path, *files: str) -> list[int]:
    """The numbers in these files, or [] if there is no limit (written as `max` or -1)."""
    try:
        numbers = [int(word) for name in files for word in (group / name).read_text().split()]
    except (OSError, ValueError):
        return []
    return numbers if min(numbers, default=0) > 0 else []


def _memory_in_use(group: Path) -> int:
    """The bytes that a cgroup's processes use, without the page cache, which can be freed."""
    try:
        match = re.search(r"^(anon|total_rss) (\d+)$", (group / "memory.stat").read_text(), re.M)
    except OSError:
        return 0
    return int(match[2]) if match else 0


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
