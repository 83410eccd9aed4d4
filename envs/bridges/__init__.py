"""Bridges to benchmarks that have no adapter here: Gymnasium environments and vla-eval classes.

Such a benchmark's name is BRIDGE:TARGET. Only the simulator knows its tasks, cameras and actions,
so a worker first opens it with a blank protocol and reports them as `Facts`.
"""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..benchmark import Benchmark
from ..errors import InputError
from ..protocol import ActionSpace, Camera, Condition, Protocol, Task
from ..simulator import Simulator
from .base import BLANK, Facts
from .conditions import GYMNASIUM, VLA_EVAL

BENCHMARKS = ()  # A bridge is a benchmark only once it has a target.

_EPISODES = 50


@dataclass(frozen=True)
class _Bridge:
    """`options` holds the defaults. A user's value must have the type of its default."""

    target: str
    requirement: str
    options: Mapping[str, Any]
    renderers: tuple[str, ...]
    conditions: tuple[Condition, ...]


BRIDGES = {
    "gymnasium": _Bridge(
        "[MODULE:]ID",
        "gymnasium",
        {
            "arguments": {},
            "reuse": False,
            "instruction": "",
            "proprioception": [],
            "success": "",
            "success_at_end": False,
        },
        ("own",),
        GYMNASIUM.declared,
    ),
    "vla_eval": _Bridge(
        "MODULE:CLASS",
        "vla-eval==0.8.0",
        {"arguments": {}, "reuse": False},
        ("gpu", "cpu"),
        VLA_EVAL.declared,
    ),
}


def bridged(name: str, options: Mapping[str, Any], facts: Facts | None) -> Benchmark:
    kind, _, target = name.partition(":")
    bridge = BRIDGES[kind]
    if not target:
        raise InputError(f"Say what to run through the bridge: benchmark={kind}:{bridge.target}.")
    for key, value in options.items():
        if key not in bridge.options:
            raise InputError.unknown(f"option of the {kind} bridge", key, bridge.options)
        if not isinstance(value, type(default := bridge.options[key])):
            raise InputError(f"benchmark.bridge.{key} must be a {type(default).__name__}.")
    known = facts or BLANK
    starts = known["test_starts"]
    labels, low, high = list(zip(*known["actions"], strict=True)) or [(), (), ()]
    protocol = Protocol(
        benchmark=name,
        name="bridged",
        tasks=tuple(Task(*task, has_expert=False) for task in known["tasks"]),
        episodes=starts or _EPISODES,
        cameras=tuple(Camera(*camera) for camera in known["cameras"]),
        proprioception=tuple(known["proprioception"]),
        action_space=ActionSpace(name, labels, low, high),
        control_hz=known["control_hz"],
        success_rule="any_step",
        top_score=1,
        seed=0,
        task_key="name",
        conditions=tuple(replace(c, test_starts=starts) for c in bridge.conditions),
        setup={"bridge": {"options": dict(options), "facts": facts}},
        overrides={"bridge": dict(options)},  # No run through a bridge is official.
    )

    def open_simulator(protocol: Protocol, renderer: str) -> Simulator:
        module = importlib.import_module(f".{kind}_bridge", __package__)
        settings = {**bridge.options, **options}
        simulator: Simulator = module.open_simulator(protocol, target, settings, renderer)
        return simulator

    return Benchmark(
        protocol,
        f"{target}, through the {kind} bridge",
        cameras=tuple(camera.name for camera in protocol.cameras),
        renderers=bridge.renderers[:1],
        open_simulator=open_simulator,
        requires={kind: bridge.requirement},
        other_renderers=bridge.renderers[1:],
        worker_bytes=3 * 2**30,
    )
