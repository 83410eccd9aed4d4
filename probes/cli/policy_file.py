"""A user's own policy config: the keys of configs/policy/, over the one that `extends` names."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from probes.envs import InputError

MAX_BYTES = 64 * 2**10


class _Loader(yaml.SafeLoader):
    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise yaml.YAMLError("it has an alias, by which a small file can fill the memory")
        return super().compose_node(parent, index)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        keys = [str(key.value) for key, _ in node.value]
        if repeated := [key for key in keys if keys.count(key) > 1]:
            raise yaml.YAMLError(f"it has the key {repeated[0]} twice")
        return super().construct_mapping(node, deep)


def read_policy_file(path: Path, known: Sequence[str]) -> tuple[str, dict[str, Any]]:
    """The config that it extends, and its values under their dotted keys."""
    with path.open("rb") as stream:
        text = stream.read(MAX_BYTES + 1)
    if len(text) > MAX_BYTES:
        raise InputError(
            f"{path} is over the limit of {MAX_BYTES >> 10} KiB for a policy's config."
        )
    try:
        content = yaml.load(text, _Loader)
    except Exception as error:  # A tag on the wrong value raises almost anything.
        reason = " ".join(str(error).split())
        raise InputError(f"{path} cannot be read as YAML: {reason:.300}. Mend it.") from error
    if not isinstance(content, dict) or not isinstance(base := content.pop("extends", None), str):
        raise InputError(f"{path} must say what it builds on, as in `extends: openpi`.")
    if base not in known:
        raise InputError.unknown(f"`extends` in {path}:", base, known)
    for key in content:
        if key == "target" or "." in str(key):
            advice = "A file names no code: give policy.target on the command line."
            raise InputError(
                f"{path} has {key}. {advice if key == 'target' else 'Nest its parts.'}"
            )
    return base, _dotted(content, "policy")


def _dotted(content: dict[Any, Any], prefix: str) -> dict[str, Any]:
    """Maps merge with those that they extend, as on the command line."""
    values: dict[str, Any] = {}
    for key, value in content.items():
        nests = isinstance(value, dict) and all(isinstance(k, str) and "." not in k for k in value)
        values |= _dotted(value, f"{prefix}.{key}") if nests else {f"{prefix}.{key}": value}
    return values
