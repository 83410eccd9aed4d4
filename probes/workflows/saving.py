"""Saving a diagnostic's result as JSON, with its figure beside it."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from probes.analysis.overfitting import Overfitting
from probes.analysis.proximity import Proximity
from probes.system.files import write_json

Result = TypeVar("Result", Overfitting, Proximity)


def save_with_figure(result: Result, path: Path, plot: Callable[[Result, Path], None]) -> Result:
    """Returns the result with both files listed in `written`, which is not itself saved."""
    write_json(path, {key: value for key, value in vars(result).items() if key != "written"})
    plot(result, figure := path.with_suffix(".png"))
    return replace(result, written=[str(path), str(figure)])
