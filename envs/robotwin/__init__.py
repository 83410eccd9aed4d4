"""RoboTwin 2.0: 50 tasks for two arms, in clean or in randomized scenes."""

from __future__ import annotations

from ..benchmark import Benchmark
from ..errors import SetupError
from ..protocol import Protocol
from ..simulator import Simulator
from .checkout import ADVICE, find_folders
from .protocols import CAMERAS, make_protocol


def _open_simulator(protocol: Protocol, renderer: str) -> Simulator:
    try:
        from .simulator import RoboTwinSimulator
    except ImportError as error:
        raise SetupError(f"The simulator is not fully installed ({error}). {ADVICE}") from error

    return RoboTwinSimulator(protocol, renderer)


def _benchmark(scenes: str, description: str) -> Benchmark:
    return Benchmark(
        make_protocol(scenes),
        f"RoboTwin 2.0: 50 tasks for two arms, {description}",
        cameras=tuple(camera.name for camera in CAMERAS),
        renderers=("vulkan",),
        open_simulator=_open_simulator,
        requires={"sapien": "", "curobo": ""},
        install_advice=ADVICE,
        fetch_assets=find_folders,
        worker_bytes=8 * 2**30,
        caveat="not run against the real simulator",
    )


BENCHMARKS = (
    _benchmark("clean", "on a bare table"),
    _benchmark("randomized", "with clutter, and random textures, lights and table heights"),
)
