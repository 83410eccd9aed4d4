"""The calls into Hydra: composing config groups, and parsing the values of overrides."""

import copy
import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from probes.cli.groups import CONFIGS
from probes.cli.user_configs import read_yaml
from probes.envs import InputError


def compose_groups(command: str, choices: Sequence[str], config_dir: Path | None) -> DictConfig:
    """A command's config with these `group=option` choices, not yet resolved."""
    if config_dir is None:
        edited = tuple(path.stat().st_mtime_ns for path in CONFIGS.rglob("*.yaml"))
        return copy.deepcopy(_compose_cached(command, tuple(choices), edited))
    for choice in choices:  # Hydra reads these files with no limits and with obscure errors.
        if (path := config_dir / f"{choice.replace('=', '/', 1)}.yaml").is_file():
            read_yaml(path)
    address = QuotedString(f"file://{config_dir.absolute()}", Quote.single).with_quotes()
    with our_hydra():
        return compose(command, [*choices, f"hydra.searchpath=[{address}]"])


def parse_values(texts: Mapping[str, str]) -> dict[str, Any]:
    """Each key's value, read with Hydra's grammar."""
    words = [f"{key}={text}" for key, text in texts.items()]
    overrides = OverridesParser.create().parse_overrides(words)
    for override in overrides:
        if override.is_sweep_override() or override.package:
            raise InputError(
                f"{override.input_line!r} is not one setting with one value. Write a list as "
                "[0,3], put other odd text in quotes, or give train or eval --multirun."
            )
    return {override.key_or_group: override.value() for override in overrides}


@contextmanager
def our_hydra() -> Iterator[None]:
    """Hydra is a singleton, and the calling program may be using it too."""
    theirs = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        with initialize_config_dir(str(CONFIGS), version_base="1.3"):
            yield
    finally:
        GlobalHydra.instance().hydra = theirs


@lru_cache(maxsize=64)
def _compose_cached(command: str, choices: tuple[str, ...], edited: tuple[int, ...]) -> DictConfig:
    """Composing is slow, and --multirun repeats it. `edited` changes when a file does."""
    with our_hydra():
        return compose(command, list(choices))


@contextmanager
def explaining_errors(command: str) -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException, YAMLError, UnicodeError) as error:
        if group := re.match(r"Could not override '(\w+)'", str(error)):
            raise unknown_key(command, group[1], []) from error
        culprit = getattr(error, "override", None)
        reason = (
            f"{culprit.lstrip('+')!r} is malformed"
            if culprit
            else str(error).strip().splitlines()[0]
        )
        raise InputError(
            f"The settings of {command} cannot be read: {reason}. "
            "Write a list as [0,3], and put other odd text in quotes."
        ) from error


def unknown_key(command: str, key: str, known: list[str]) -> InputError:
    command = command.partition("_")[0]
    nested = [name for name in known if name.endswith(f".{key}")]
    nearest = nested or difflib.get_close_matches(key, known, n=1)
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"See `manipaudit {command} --help`."
    return InputError(f"{command} has no setting {key!r}. {hint}")
