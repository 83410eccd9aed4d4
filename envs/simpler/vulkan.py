"""Vulkan, through which SAPIEN renders."""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path

RENDERER = "vulkan"

_DRIVERS = "VK_ICD_FILENAMES"


def find_driver() -> dict[str, str]:
    """With no GPU, the variable that points workers at a lavapipe in this Python environment."""
    drivers = sorted(Path(sys.prefix).glob("share/vulkan/icd.d/lvp_icd*.json"))
    if os.environ.get(_DRIVERS) or shutil.which("nvidia-smi") or not drivers:
        return {}
    return {_DRIVERS: str(drivers[0])}


def explain(problem: str) -> str:
    return (
        f"SAPIEN found no Vulkan device that it can render with ({problem.strip():.200}). With a "
        "GPU, install its Vulkan driver. Without one, install mesa-lavapipe from conda-forge "
        f"(Debian 12's is too old), and set {_DRIVERS} to its lvp_icd JSON file."
    )
