"""How a run departs from the official protocol, in words."""

import json
from collections.abc import Mapping
from typing import Any

from probes.system.text import counted

_LONGEST_VALUE = 200


def describe_overrides(overrides: dict[str, Any]) -> str:
    """The overrides as they would be typed on the command line."""

    def typed(value: object) -> str:
        text = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
        return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."

    return " ".join(f"{key}={typed(value)}" for key, value in overrides.items())


def protocol_notes(overrides: dict[str, Any]) -> list[str]:
    return [f"Not the official protocol: {describe_overrides(overrides)}"] if overrides else []


def stand_in_notes(simulator: Mapping[str, Any]) -> list[str]:
    """The note that goes with every figure from a simulator that lacked some of its assets."""
    names = simulator.get("stand_ins") or ()
    how_many = counted(len(names), "asset is a stand-in", "assets are stand-ins")
    return [f"{how_many}: {', '.join(map(str, names))}."] if names else []
