"""Saving a diagnostic's result as JSON, with any figure beside it."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from probes.analysis.ablation import Ablations
from probes.analysis.integrity import Integrity
from probes.analysis.overfitting import Overfitting
from probes.analysis.proximity import Proximity
from probes.system.files import write_json

Result = TypeVar("Result", Ablations, Integrity, Overfitting, Proximity)


def save_result(
    result: Result, path: Path, plot: Callable[[Result, Path], None] | None = None
) -> Result:
    """Returns the result with its files listed in `written`, which is not itself saved."""
    write_json(path, {key: value for key, value in vars(result).items() if key != "written"})
    if plot is None:
        return replace(result, written=[str(path)])
    plot(result, figure := path.with_suffix(".png"))
    return replace(result, written=[str(path), str(figure)])
