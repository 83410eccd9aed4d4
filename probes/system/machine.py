"""This machine's cores and memory, for choosing defaults and for the run record."""

import math
import os
import platform
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import psutil

from probes.system.gpus import least_free_bytes, visible_gpus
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
    limits = [math.ceil(quota / period) for quota, period in quotas]
    # Slurm may be set up to grant cores without confining a job to them.
    granted = os.environ.get("SRUN_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_PER_TASK", "")
    return min([cores or 1, *limits, *([int(granted) or 1] if granted.isdecimal() else [])])


def usable_memory() -> int:
    """The free bytes within the limits of a container or a Slurm job."""
    free = [
        limit - _memory_in_use(group)
        for group in _control_groups()
        for name in ("memory.max", "memory.limit_in_bytes")
        for limit in _read_limit(group, name)
    ]
    return min([int(psutil.virtual_memory().available), *free])


def default_workers(bytes_each: int, gpus: Sequence[str] | None = None) -> int:
    """They render on `gpus`, which are by default all the visible ones."""
    return max(
        1, min(usable_cores(), usable_memory() // bytes_each, room_on_gpus(bytes_each, gpus))
    )


def room_on_gpus(bytes_each: int, gpus: Sequence[str] | None) -> int:
    """How many workers fit in half of the GPUs' free memory. The policy needs the rest.

    A worker is taken to need half as much there as it does on the host.
    """
    names = visible_gpus() if gpus is None else list(gpus)
    free = least_free_bytes(names)
    return sys.maxsize if free is None else len(names) * (free // bytes_each)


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


def _cpu_name() -> str:
    details = Path("/proc/cpuinfo")
    for line in details.read_text().splitlines() if details.exists() else ():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.processor()


def policy_threads(exact: bool) -> int:
    """The workers keep the other half of the cores busy."""
    return 1 if exact else max(1, usable_cores() // 2)
