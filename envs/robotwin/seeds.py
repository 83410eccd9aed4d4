"""Which seed an episode has: the k-th that the expert solves, counted up from its range's first.

The expert's planner is random, and may judge one seed differently twice. So the first answer for
each episode goes into a file, and holds for every worker and every later run.
"""

from __future__ import annotations

import json
import os
import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ..episode import Episode
from ..errors import SetupError
from .conditions import CONDITIONS

# The longest run of failures in vla-eval's published lists of seeds is 79.
MAX_FAILURES = 200


class UnsolvedError(Exception):
    """The expert cannot do the task from this seed. The message says why."""


@dataclass(frozen=True)
class Solution:
    """`placeholders` fill in the instruction. The task's success check reads `attributes`."""

    seed: int
    placeholders: dict[str, str]
    attributes: dict[str, Any]


class SolvedSeeds:
    """`solve` takes a task and a seed, and may raise `UnsolvedError`."""

    def __init__(self, folder: Path, solve: Callable[[str, int], Solution]) -> None:
        self._folder = folder
        self._solve = solve

    def find(self, episode: Episode) -> Solution:
        start = CONDITIONS.draw(episode)
        folder = self._folder / episode.task / str(start)
        for index in range(episode.index + 1):
            path = folder / f"episode_{index}.json"
            if not path.exists():
                _write_once(path, self._search(episode.task, start))
            solution = _read(path)
            start = solution.seed + 1
        return solution

    def _search(self, task: str, start: int) -> dict[str, Any]:
        """Failures count only once a success has shown that this process's planner works."""
        skipped: dict[int, str] = {}
        for seed in range(start, start + MAX_FAILURES):
            try:
                return {"solution": asdict(self._solve(task, seed)), "skipped": skipped}
            except UnsolvedError as error:
                skipped[seed] = str(error)
        ((reason, count),) = Counter(skipped.values()).most_common(1)
        raise SetupError(
            f"RoboTwin's expert solved none of {MAX_FAILURES} seeds of {task} from {start} "
            f"({count} times: {reason}). Its planner seems broken. Check that upstream's own "
            "collect_data.sh works in this Python."
        )


def _write_once(path: Path, record: dict[str, Any]) -> None:
    """Write atomically, and never replace another worker's file."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            draft = Path(scratch) / path.name
            with draft.open("w") as stream:
                json.dump(record, stream, indent=1)
                stream.flush()
                os.fsync(stream.fileno())
            with suppress(FileExistsError):
                os.link(draft, path)
    except OSError as error:
        raise SetupError(f"A solved seed cannot be kept in {path.parent}: {error}") from error


def _read(path: Path) -> Solution:
    try:
        return Solution(**json.loads(path.read_bytes())["solution"])
    except (ValueError, KeyError, TypeError) as error:
        raise SetupError(
            f"{path} is damaged. Restore it, or remove its folder to search those seeds again."
        ) from error
