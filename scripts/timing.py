"""What the speed benchmarks share."""

import statistics
import tempfile
import time
from collections.abc import Sequence
from typing import Any

import numpy.typing as npt

from probes import EvalConfig, Policy, Reply, Request, evaluate, load_config


class Constant(Policy):
    """Always returns the same chunk, after `latency` seconds. It notes when each episode began."""

    max_batch = 1024

    def __init__(self, chunk: npt.ArrayLike, latency: float = 0) -> None:
        self._reply = Reply(chunk)
        self._latency = latency
        self.beginnings: list[float] = []

    def act(self, requests: Sequence[Request]) -> list[Reply]:
        self.beginnings += [time.perf_counter() for request in requests if request.step == 0]
        if self._latency:
            time.sleep(self._latency)
        return [self._reply] * len(requests)


def run(policy: Policy | None, *settings: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        overrides = [*settings, "logger.mode=disabled", f"output={folder}"]
        return evaluate(load_config(EvalConfig, overrides), policy)


def show(name: str, values: Sequence[float], unit: str = "") -> float:
    """Print the repeats, and return their median."""
    median, each = statistics.median(values), ", ".join(f"{value:.4g}" for value in values)
    print(f"{name}: {median:.4g}{unit} (of {each})", flush=True)
    return median


def judge(name: str, value: float, least: float = 0, most: float = float("inf")) -> bool:
    met, target = least <= value <= most, f"at least {least}" if least else f"at most {most}"
    print(f"{name}: {value:.3f}; the target, {target}, is {'met' if met else 'MISSED'}", flush=True)
    return met
