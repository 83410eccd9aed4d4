"""LIBERO's suites, each alone and the usual four together, and the benchmarks that fork it."""

from __future__ import annotations

from collections.abc import Sequence

from ..benchmark import Benchmark
from ..mujoco_gl import GLContext
from ..protocol import Protocol
from ..simulator import Simulator
from . import forks
from .assets import fetch_assets
from .family import declare
from .protocols import protocols, protocols_90
from .tasks import OTHER_GOALS, SUITES
from .tasks_90 import OTHER_GOALS_90


def _open_simulator(protocol: Protocol, renderer: str) -> Simulator:
    context = GLContext(renderer)
    from .simulator import LiberoSimulator

    return LiberoSimulator(protocol, context)


def _benchmark(name: str, suites: Sequence[str], description: str) -> Benchmark:
    return declare(
        protocols(name, suites),
        f"LIBERO {description}",
        _open_simulator,
        fetch_assets=fetch_assets,
        other_goals=OTHER_GOALS,
        suites=SUITES if len(suites) > 1 else {},
    )


BENCHMARKS = (
    _benchmark("libero_spatial", ["libero_spatial"], "Spatial: one bowl, told by where it is"),
    _benchmark("libero_object", ["libero_object"], "Object: groceries into a basket"),
    _benchmark("libero_goal", ["libero_goal"], "Goal: ten goals in one kitchen"),
    _benchmark("libero_10", ["libero_10"], "Long: tasks of several stages"),
    _benchmark("libero", list(SUITES), "Spatial, Object, Goal and Long together"),
    declare(
        protocols_90(),
        "LIBERO-90: short tasks in 20 scenes",
        _open_simulator,
        fetch_assets=fetch_assets,
        other_goals=OTHER_GOALS_90,
    ),
    *forks.BENCHMARKS,
)
