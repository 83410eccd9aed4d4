"""Vulkan, through which SAPIEN renders."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from ..gpus import has_gpu_for_graphics

RENDERER = "vulkan"

_DRIVERS = "VK_ICD_FILENAMES"


def find_driver() -> dict[str, str]:
    """With no GPU that can draw, the variable that points workers at this Python's lavapipe."""
    drivers = sorted(Path(sys.prefix).glob("share/vulkan/icd.d/lvp_icd*.json"))
    if os.environ.get(_DRIVERS) or not drivers or has_gpu_for_graphics():
        return {}
    return {_DRIVERS: str(drivers[0])}


def explain(problem: str) -> str:
    return (
        f"SAPIEN found no Vulkan device that it can render with ({problem.strip():.200}). With a "
        "GPU, install its Vulkan driver. Without one, or under MIG, install mesa-lavapipe from "
        f"conda-forge (Debian 12's is too old), and set {_DRIVERS} to its lvp_icd JSON file."
    )
