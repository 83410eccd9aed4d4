"""A user's table of poses at which the hand may start."""

import math
from pathlib import Path

import numpy as np

from probes.envs import InputError
from probes.records.readers.files import read_sheet
from probes.records.readers.sheet import simplified

COLUMNS = ("x", "y", "z", "roll", "pitch", "yaw")
MAX_POSES = 10_000


def read_arm_poses(path: Path) -> list[list[float]]:
    sheet = read_sheet(path, lambda names: sum(simplified(name) in COLUMNS for name in names))
    sheet = sheet.keep(sheet.filled())
    if not 0 < len(sheet) <= MAX_POSES:
        raise InputError(f"{path} has {len(sheet):,} poses. Give 1 to {MAX_POSES:,}.")
    sheet.refuse_totals()
    parsed = (sheet.parse(sheet.named(name), _read_number) for name in COLUMNS)
    poses: list[list[float]] = np.column_stack([np.take(v, rows) for rows, v in parsed]).tolist()
    return poses


def _read_number(text: str) -> float:
    """No value in metres or radians reaches a thousand, so a comma is a decimal one."""
    try:
        value = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"is {text!r:.40}. Give a number.")
    return value
