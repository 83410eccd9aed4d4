"""Asking a bridged benchmark's simulator what its protocol is."""

import json
from collections.abc import Mapping
from functools import cache
from typing import Any

from probes.envs import Benchmark, find_benchmark
from probes.rollout.engine import Engine
from probes.rollout.pool import PoolOptions

_TIMEOUT_SECONDS = 3600  # Some list their tasks only after trying each.


def inspect_bridged(
    name: str, options: Mapping[str, Any], python: str | None, renderer: str | None
) -> Benchmark:
    return _inspect(name, json.dumps(options), python, renderer)


@cache
def _inspect(name: str, options: str, python: str | None, renderer: str | None) -> Benchmark:
    bridge = {"options": json.loads(options)}
    blank = find_benchmark(name, bridge).protocol
    with Engine(blank, PoolOptions(1, _TIMEOUT_SECONDS, python, renderer)) as engine:
        return find_benchmark(name, {**bridge, "facts": engine.call("inspect")})
