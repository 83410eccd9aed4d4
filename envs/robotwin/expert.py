"""Trying a seed with upstream's expert, and telling a hard seed from a failing machine.

Upstream skips a seed on any exception, so running out of GPU memory silently changes the test set.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

from .protocols import ARMS
from .seeds import Solution, UnsolvedError
from .stage import Stage

# These tasks' success checks read attributes that only upstream's expert sets.
_SET_BY_EXPERT: dict[str, dict[str, Callable[[Any], Any]]] = {
    "open_laptop": {"arm_tag": str},
    "place_object_scale": {"arm_tag": str},
    "put_object_cabinet": {"arm_tag": str, "origin_z": float},
}

_MACHINE_ERRORS = (MemoryError, OSError, EOFError, ImportError)
# torch, Warp and SAPIEN report a device's failure as a plain RuntimeError.
_DEVICE_WORDS = re.compile(r"cuda|cublas|cusolver|vulkan|vk::|out of memory|allocat", re.IGNORECASE)


def solve(stage: Stage, task: str, seed: int) -> Solution:
    try:
        env = stage.set_up(task, seed)
        with _watching_planners(env.robot):
            placeholders = env.play_once()["info"]
        planned = env.plan_success
        solved = planned and env.check_success()
    except Exception as error:
        if _is_machine_error(error):
            raise
        # The objects did not settle, or upstream's script raised because it found no grasp.
        raise UnsolvedError(f"{type(error).__name__}: {error}") from error
    if not solved:
        raise UnsolvedError("the task was not done" if planned else "no motion was found")
    converters = _SET_BY_EXPERT.get(task, {})
    return Solution(
        seed,
        {key: str(value) for key, value in placeholders.items()},
        {name: convert(getattr(env, name)) for name, convert in converters.items()},
    )


def _is_machine_error(error: Exception) -> bool:
    on_device = isinstance(error, RuntimeError) and _DEVICE_WORDS.search(str(error))
    return isinstance(error, _MACHINE_ERRORS) or bool(on_device)


@contextmanager
def _watching_planners(robot: Any) -> Iterator[None]:
    """Raise the machine's errors that upstream's `plan_batch` reports as unreachable grasps."""
    faults: list[Exception] = []

    def watched(plan: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            try:
                return plan(*arguments, **options)
            except Exception as error:
                if _is_machine_error(error):
                    faults.append(error)
                raise

        return call

    with ExitStack() as patches:
        for arm in ARMS:
            planner = getattr(robot, f"{arm}_planner").motion_gen_batch
            patches.enter_context(patch.object(planner, "plan_batch", watched(planner.plan_batch)))
        try:
            yield
        finally:
            if faults:
                raise faults[0]
