"""What this machine has, for defaults and for the record."""

import os
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil

_PACKAGES = ("manipaudit", "numpy", "timm", "torch", "transformers")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def default_workers(bytes_each: int) -> int:
    return max(1, min(usable_cores(), psutil.virtual_memory().available // bytes_each))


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


def _cpu_name() -> str:
    details = Path("/proc/cpuinfo")
    for line in details.read_text().splitlines() if details.exists() else ():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.processor()
