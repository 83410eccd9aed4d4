"""Sorting a command's `key=value` words into choices of a group, values and plain text."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from probes.cli.user_configs import read_policy_file
from probes.envs import InputError, find_benchmark
from probes.system.paths import expand_home

# These skip Hydra's grammar, which would trip over `my runs (2)` and read `2024` as a number.
TEXT_KEYS = frozenset(
    {"output", "checkpoint", "run", "data.path", "benchmark.python", "model.backbone"}
    | {"backbone", "model.language", "benchmark.parameters.arm_poses"}
    | {"baseline", "reference", "claim.baseline", "claim.score"}
    | {"logger.project", "logger.entity", "logger.name"}
    | {"cluster", "host", "method.name", "policy.target", "benchmark.bridge.instruction"}
    | {"policy.data.path", "policy.path", "policy.python", "paraphrases"}
)


@dataclass
class ParsedOverrides:
    """Overrides by kind. `unlisted` is a bridged or plugin benchmark, which has no config."""

    choices: list[str] = field(default_factory=list)
    values: dict[str, str] = field(default_factory=dict)
    texts: dict[str, Any] = field(default_factory=dict)
    from_file: dict[str, Any] = field(default_factory=dict)
    unlisted: str | None = None


def parse_overrides(
    overrides: Sequence[str], groups: Mapping[str, Sequence[str]]
) -> ParsedOverrides:
    parsed = ParsedOverrides()
    for override in overrides:
        key, equals, value = override.partition("=")
        key = key.lstrip("+")  # We check the keys ourselves, so Hydra's `+` means nothing here.
        if not equals or not value:
            raise InputError(f"{override!r} has no value. Write settings as key=value.")
        if key.startswith(("hydra.", "hydra/")):
            raise InputError(f"{key} is for launching jobs. Give train or eval --multirun too.")
        if key == "policy" and value.lower().endswith((".yaml", ".yml")):
            base, parsed.from_file = read_policy_file(expand_home(value), groups[key])
            parsed.choices.append(f"{key}={base}")
        elif key == "benchmark" and value not in groups[key]:
            parsed.unlisted = find_benchmark(value).name
        elif key in groups:
            if value not in groups[key]:
                raise InputError.unknown(key, value, groups[key])
            parsed.choices.append(f"{key}={value}")
        elif key == "policy.address":  # Hydra's grammar does not allow a URL's query.
            parsed.values[key] = json.dumps(_as_list(value))
        elif key == "reuse":
            parsed.texts[key] = _as_list(value) if value.startswith("[") else _unquote(value)
        elif key in TEXT_KEYS:
            parsed.texts[key] = _unquote(value)
        else:
            parsed.values[key] = value
    return parsed


def _as_list(value: str) -> list[str | None]:
    listed = value.removeprefix("[").removesuffix("]") if value[-1] == "]" else value
    return [_unquote(part.strip()) for part in listed.split(",")]


def _unquote(value: str) -> str | None:
    if value == "null":
        return None
    quoted = len(value) > 2 and value[0] == value[-1] and value[0] in "'\""
    return value[1:-1] if quoted else value
