"""LIBERO's four suites, each alone and all together."""

from __future__ import annotations

from collections.abc import Sequence

from ..benchmark import Benchmark, Hand
from ..mujoco_gl import RENDERERS, GLContext
from ..protocol import Protocol
from ..simulator import Simulator
from .assets import fetch_assets
from .protocols import protocols
from .tasks import OTHER_GOALS, SUITES

_CAMERAS = ("agentview", "robot0_eye_in_hand", "frontview", "birdview", "sideview")


def _open_simulator(protocol: Protocol, renderer: str) -> Simulator:
    context = GLContext(renderer)
    from .simulator import LiberoSimulator

    return LiberoSimulator(protocol, context)


def _benchmark(name: str, suites: Sequence[str], description: str) -> Benchmark:
    official, *others = protocols(name, suites)
    return Benchmark(
        official,
        f"LIBERO {description}",
        _CAMERAS,
        RENDERERS,
        _open_simulator,
        requires={"libero": "hf-libero==0.1.6 mujoco==3.3.0"},
        other_protocols=tuple(others),
        fetch_assets=fetch_assets,
        worker_bytes=2 * 2**30,
        hand=Hand("axis_angle", radians=0.5),
        other_goals=OTHER_GOALS,
    )


BENCHMARKS = (
    _benchmark("libero_spatial", ["libero_spatial"], "Spatial: one bowl, told by where it is"),
    _benchmark("libero_object", ["libero_object"], "Object: groceries into a basket"),
    _benchmark("libero_goal", ["libero_goal"], "Goal: ten goals in one kitchen"),
    _benchmark("libero_10", ["libero_10"], "Long: tasks of several stages"),
    _benchmark("libero", list(SUITES), "Spatial, Object, Goal and Long together"),
)
