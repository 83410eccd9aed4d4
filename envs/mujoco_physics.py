"""Noticing when MuJoCo's physics has failed, or its bodies overlap."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from operator import itemgetter

import mujoco

from .errors import PhysicsError

_INSTABILITIES = itemgetter(
    int(mujoco.mjtWarning.mjWARN_BADQPOS),
    int(mujoco.mjtWarning.mjWARN_BADQVEL),
    int(mujoco.mjtWarning.mjWARN_BADQACC),
)

# By default MuJoCo logs its warnings to a file in the user's working directory.
WARNINGS: deque[str] = deque(maxlen=16)
mujoco.set_mju_user_warning(WARNINGS.append)


@contextmanager
def watching_physics(data: mujoco.MjData) -> Iterator[None]:
    """Wrap a control step, and raise `PhysicsError` if it went wrong."""
    try:
        yield
    # Controllers and reward terms raise these on states that they were not written for.
    except (mujoco.FatalError, ValueError, AssertionError) as error:
        raise PhysicsError(f"{type(error).__name__}: {error}") from error
    # MuJoCo answers an instability by resetting the state and carrying on.
    if any(_INSTABILITIES(data.warning.number.tolist())):
        raise PhysicsError("The simulation became unstable.")


def find_overlaps(model: mujoco.MjModel, data: mujoco.MjData) -> dict[str, float]:
    """The deepest contact between each two things. Parts of one robot or fixture are left out."""
    bodies = model.body_rootid[model.geom_bodyid[data.contact.geom]].tolist()
    overlaps: dict[str, float] = {}
    for (one, other), distance in zip(bodies, data.contact.dist.tolist(), strict=True):
        if one != other and distance < 0:
            pair = " and ".join(sorted(model.body(i).name or f"body {i}" for i in (one, other)))
            overlaps[pair] = max(overlaps.get(pair, 0.0), -distance)
    return overlaps
