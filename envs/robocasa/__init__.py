"""RoboCasa v0.2: 24 atomic tasks in generated kitchens."""

from __future__ import annotations

from ..benchmark import Benchmark
from ..mujoco_gl import RENDERERS, GLContext
from ..protocol import Protocol
from ..simulator import Simulator
from .protocol import CAMERAS, PROTOCOL
from .upstream import ADVICE


def _open_simulator(protocol: Protocol, renderer: str) -> Simulator:
    context = GLContext(renderer)
    from .simulator import RoboCasaSimulator

    return RoboCasaSimulator(protocol, context)


BENCHMARKS = (
    Benchmark(
        PROTOCOL,
        "RoboCasa: 24 atomic tasks, in five kitchens with held-out objects",
        cameras=(*CAMERAS, "robot0_agentview_center", "robot0_frontview"),
        renderers=RENDERERS,
        open_simulator=_open_simulator,
        requires={"robocasa": ""},
        install_advice=ADVICE,
        worker_bytes=4 * 2**30,
        caveat="not run against the real simulator",
    ),
)
