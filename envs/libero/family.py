"""What LIBERO and its forks declare alike as benchmarks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..benchmark import Benchmark, Hand
from ..mujoco_gl import RENDERERS
from ..protocol import Protocol
from ..simulator import Simulator

_CAMERAS = ("agentview", "robot0_eye_in_hand", "frontview", "birdview", "sideview")


def declare(
    protocols: Sequence[Protocol],
    description: str,
    open_simulator: Callable[[Protocol, str], Simulator],
    **details: Any,
) -> Benchmark:
    """The first protocol is the official one. `details` are further fields of `Benchmark`."""
    usual: dict[str, Any] = {
        "requires": {"libero": "hf-libero==0.1.6 mujoco==3.3.0"},
        "other_protocols": tuple(protocols[1:]),
        "worker_bytes": 2 * 2**30,
        "hand": Hand("axis_angle", radians=0.5),
    }
    if perturbations := details.get("perturbations"):
        usual["independent_condition"] = perturbations.base
    return Benchmark(
        protocols[0], description, _CAMERAS, RENDERERS, open_simulator, **(usual | details)
    )
