"""Published scores, each as the mean for an episode. None of them is our measurement."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from probes.records.groups import known_benchmark

SOURCE = "Jiang et al., arXiv 2606.04233"
CITATION = f'"What Are We Actually Benchmarking in Robot Manipulation?" ({SOURCE})'
LEADERBOARD_DATE = "May 2026"
HIGHEST_SOURCE = f"the highest published by {LEADERBOARD_DATE} ({SOURCE})"

# The highest score in that paper's leaderboard tables. WidowX's is of the original simulator.
HIGHEST = {
    "libero_spatial": 0.998,
    "libero_object": 1.0,
    "libero_goal": 0.995,
    "libero_10": 0.991,
    "calvin_abc_d": 4.78,
    "simpler_widowx": 0.98,
    "robocasa": 0.792,
    "robotwin2_randomized": 0.961,
}


@dataclass(frozen=True)
class PublishedProbe:
    """`best` is the score of the checkpoint that did best on the test episodes."""

    best: float
    final: float | None = None
    remark: str = ""


PROBES = {
    "libero_spatial": PublishedProbe(495 / 500),
    "libero_object": PublishedProbe(500 / 500),
    "libero_goal": PublishedProbe(494 / 500),
    "libero_10": PublishedProbe(462 / 500),
    "libero": PublishedProbe(1951 / 2000, remark=", one for each suite"),
    "calvin_d_d": PublishedProbe(3.123, final=3.123),
    "calvin_abc_d": PublishedProbe(3.242),
    "calvin_abcd_d": PublishedProbe(3.872, final=3.783),
    "simpler_widowx": PublishedProbe(0.0, remark=", from real BridgeData V2"),
    "robocasa": PublishedProbe(0.188),
}

# The paper's policies that were trained beside the test, on the original simulator.
NEAR_DEMOS = dict.fromkeys(("simpler_widowx", "simpler_widowx_ms3"), 91 / 96)


def incomparable_settings(benchmark: str | None, overrides: Mapping[str, Any]) -> list[str]:
    """What a plan's `overrides` change, that makes its score incomparable with published ones."""
    changed = [name for name in ("tasks", "split", "ablation") if name in overrides]
    known, protocol = known_benchmark(benchmark), overrides.get("benchmark.protocol")
    has_other_horizons = known is not None and any(
        other.name == protocol and other.tasks != known.protocol.tasks
        for other in known.other_protocols
    )
    return changed + ["horizon"] * (has_other_horizons or "benchmark.horizon" in overrides)
