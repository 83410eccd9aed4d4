"""What a shell offers for a `key=value` setting that is being typed."""

import glob
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from probes.cli.groups import CONFIGS, config_groups
from probes.cli.overrides import compose_settings, config_of
from probes.cli.shareable import PATH_KEYS
from probes.envs import InputError, find_benchmark
from probes.system.files import flatten


def complete_setting(prefix: str, parsed_args: Namespace, **_: object) -> list[str]:
    """The settings that were typed before it decide which keys there are."""
    key, equals, start = prefix.partition("=")
    command, typed = parsed_args.command, [w for w in parsed_args.overrides or () if "=" in w]
    if key in PATH_KEYS and equals:
        found = glob.glob(f"{glob.escape(start)}*")  # noqa: PTH207 (It keeps the typed start.)
        return [f"{key}={path}{'/' * Path(path).is_dir()}" for path in sorted(found)]
    with suppress(InputError):
        groups = config_groups(parsed_args.config_dir)
        if command == "serve":
            keys_typed = {word.lstrip("+").partition("=")[0] for word in typed}
            by_benchmark = "benchmark" in keys_typed and not keys_typed & {"checkpoint", "run"}
            command = "serve_benchmark" if by_benchmark else "serve_checkpoint"
        settings = compose_settings(config_of(command), typed, parsed_args.config_dir)
        keys, text = flatten(settings), (CONFIGS / f"{command}.yaml").read_text()
        if not equals:
            return [f"{name}=" for name in (*(g for g in groups if f"- {g}:" in text), *keys)]
        values = groups.get(key.removeprefix("probe."), [])
        if isinstance(keys.get(key), bool):
            values = ["true", "false"]
        elif key == "split":
            values = ["test", "validation", "train"]
        elif key == "condition" and (name := settings["benchmark"]["name"]):
            values = [condition.name for condition in find_benchmark(name).protocol.conditions]
        return [f"{key}={value}" for value in values]
    return []
