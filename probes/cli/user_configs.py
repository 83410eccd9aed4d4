"""Users' own YAML files: a policy's config, and the options in --config-dir."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from probes.envs import InputError

MAX_BYTES = 64 * 2**10


class _Loader(yaml.SafeLoader):
    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise yaml.YAMLError(
                "it uses an alias, and aliases can make a small file fill the memory"
            )
        return super().compose_node(parent, index)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        keys = [str(key.value) for key, _ in node.value]
        if repeated := [key for key in keys if keys.count(key) > 1]:
            raise yaml.YAMLError(f"it has the key {repeated[0]} twice")
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> Any:
    with path.open("rb") as stream:
        text = stream.read(MAX_BYTES + 1)
    if len(text) > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES >> 10} KiB for a config.")
    try:
        return yaml.load(text, _Loader)
    except Exception as error:  # A tag on the wrong value raises almost anything.
        reason = " ".join(str(error).split())
        raise InputError(f"{path} cannot be read as YAML: {reason:.300}. Mend it.") from error


def refuse_code(settings: Mapping[str, Any], config_dir: Path) -> None:
    """`settings` come from config files alone, and those may not say which code to run."""
    bridged = ":" in str(settings.get("benchmark.name"))
    keys = [
        key for key in ("policy.target", "policy.python", "benchmark.python") if settings.get(key)
    ]
    if keys := keys + ["benchmark"] * bridged:
        raise InputError(
            f"A config in {config_dir} sets {keys[0]}, but a file may not name code to run. "
            f"Give {keys[0]}= on the command line."
        )


def read_policy_file(path: Path, known: Sequence[str]) -> tuple[str, dict[str, Any]]:
    """The built-in policy config that the file extends, and its values under their dotted keys."""
    content = read_yaml(path)
    if not isinstance(content, dict) or not isinstance(base := content.pop("extends", None), str):
        raise InputError(f"{path} must say what it builds on, as in `extends: openpi`.")
    if base not in known:
        raise InputError.unknown(f"`extends` in {path}:", base, known)
    for key in content:
        if key in ("target", "python"):
            raise InputError(
                f"{path} has {key}. A file may not name code to run: give policy.{key} on the "
                "command line."
            )
        if "." in str(key):
            raise InputError(f"{path} has {key}. Nest its parts.")
    return base, _dotted(content, "policy")


def _dotted(content: dict[Any, Any], prefix: str) -> dict[str, Any]:
    """Dotted keys make a map merge with the one that it extends, as on the command line."""
    values: dict[str, Any] = {}
    for key, value in content.items():
        nests = isinstance(value, dict) and all(isinstance(k, str) and "." not in k for k in value)
        values |= _dotted(value, f"{prefix}.{key}") if nests else {f"{prefix}.{key}": value}
    return values
