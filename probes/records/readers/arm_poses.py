"""A user's table of poses at which the hand may start."""

import math
from pathlib import Path

from probes.envs import InputError
from probes.records.readers.files import read_columns

COLUMNS = ("x", "y", "z", "roll", "pitch", "yaw")
MAX_POSES = 10_000


def read_arm_poses(path: Path) -> list[list[float]]:
    sheet = read_columns(path, COLUMNS)
    if not 0 < len(sheet) <= MAX_POSES:
        raise InputError(f"{path} has {len(sheet):,} poses. Give 1 to {MAX_POSES:,}.")
    sheet.refuse_totals()
    columns = (sheet.values(name, _read_number) for name in COLUMNS)
    return [list(pose) for pose in zip(*columns, strict=True)]


def _read_number(text: str) -> float:
    """A comma is always a decimal comma, as no value in metres or radians reaches a thousand."""
    try:
        value = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"is {text!r:.40}. Give a number.")
    return value
