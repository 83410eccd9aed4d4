"""How a plan differs from the protocols under which its benchmark is usually evaluated."""

from typing import Any

from probes.envs import find_benchmark
from probes.rollout.plan import Plan
from probes.system.files import flatten


def protocol_differences(plan: Plan) -> dict[str, list[str]]:
    """For each of the benchmark's named protocols, the official one first, how `plan` differs."""
    benchmark, ours = find_benchmark(plan.protocol.benchmark), _comparable(plan)
    differences = {}
    for usual in (benchmark.protocol, *benchmark.other_protocols):
        theirs = _comparable(Plan(usual, "official", "test", usual.tasks, usual.episodes))
        differences[usual.name] = [
            f"{key} {ours.get(key)}, not {value}"
            for key, value in theirs.items()
            if ours.get(key) != value
        ]
    return differences


def _comparable(plan: Plan) -> dict[str, Any]:
    protocol = plan.protocol
    horizons = sorted({task.horizon for task in protocol.tasks})
    return {
        "condition": plan.condition,
        "tasks": len(plan.tasks),
        "horizon": "/".join(map(str, horizons)),
        "cameras": " and ".join(camera.name for camera in protocol.cameras),
        "image size": "/".join(dict.fromkeys(f"{c.height}x{c.width}" for c in protocol.cameras)),
        "seed": protocol.seed,
        **flatten({**protocol.setup, **protocol.settings}),
    }
