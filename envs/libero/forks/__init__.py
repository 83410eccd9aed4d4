"""The robustness benchmarks that fork LIBERO: LIBERO-Pro, LIBERO-Plus and VLA-Arena."""

from __future__ import annotations

from ...mujoco_gl import GLContext
from ...protocol import Protocol
from ...simulator import Simulator
from ..family import declare
from ..tasks import SUITES
from . import arena, plus, pro


def _open_pro(protocol: Protocol, renderer: str) -> Simulator:
    context = GLContext(renderer)
    from .pro_simulator import ProSimulator

    return ProSimulator(protocol, context, pro.CLONE.find(), pro.CLONE.advice)


def _open_plus(protocol: Protocol, renderer: str) -> Simulator:
    context = GLContext(renderer)
    from .plus_simulator import PlusSimulator

    return PlusSimulator(protocol, context, plus.CLONE.find(), plus.CLONE.advice)


def _open_arena(protocol: Protocol, renderer: str) -> Simulator:
    context = GLContext(renderer)
    from .arena_simulator import ArenaSimulator

    return ArenaSimulator(protocol, context)


BENCHMARKS = (
    declare(
        pro.PROTOCOLS,
        "LIBERO-Pro: the four suites under five perturbations",
        _open_pro,
        fetch_assets=pro.CLONE.for_workers,
        suites=SUITES,
        perturbations=pro.PERTURBED,
    ),
    declare(
        plus.PROTOCOLS,
        "LIBERO-Plus: 10,030 variants of the four suites' tasks",
        _open_plus,
        fetch_assets=plus.CLONE.for_workers,
        suites=SUITES,
        perturbations=plus.PERTURBED,
    ),
    declare(
        [arena.PROTOCOL],
        "VLA-Arena: safety, distractors, extrapolation and long tasks",
        _open_arena,
        requires={"vla_arena": "vla-arena"},
        install_advice=arena.ADVICE,
        suites=arena.SUITES,
        perturbations=arena.PERTURBED,
    ),
)
