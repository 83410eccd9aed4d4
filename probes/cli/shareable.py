"""A command as a report may show it: without the user's paths, addresses and secrets."""

from collections.abc import Sequence
from pathlib import Path

PATH_KEYS = (
    *("output", "checkpoint", "run", "baseline", "reuse", "paraphrases"),
    *("data.path", "policy.path", "policy.data.path", "policy.python", "benchmark.python"),
)
_PRIVATE = ("cluster", "policy.address", "policy.arguments", "logger")


def shareable_command(name: str, overrides: Sequence[str], has_config_dir: bool) -> list[str]:
    words = ["manipaudit", name]
    for override in overrides:
        key, _, value = override.lstrip("+").partition("=")
        setting = key.removeprefix("probe.")
        if f"{setting}.".startswith(tuple(f"{private}." for private in _PRIVATE)):
            value = "VALUE"
        elif setting == "policy.target":
            value = Path(value).name
        elif setting in PATH_KEYS or _holds_a_path(value):
            value = "PATH"
        words.append(f"{key}={value}")
    return words + ["--config-dir", "PATH"] * has_config_dir


def _holds_a_path(value: str) -> bool:
    """Not a model's name on the hub, such as `facebook/dinov2-small`."""
    return value.lstrip("'\"").startswith(("/", "~", "./", "../")) or value.count("/") > 1
