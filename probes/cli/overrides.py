"""Hydra overrides to a validated config. Hydra goes no further into the code than this."""

import difflib
import functools
import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import BaseModel, ValidationError

from probes.cli.groups import CONFIGS, config_groups
from probes.envs import InputError
from probes.errors import first_problem
from probes.workflows.config import (
    CollectConfig,
    EvalConfig,
    OverfitConfig,
    ProximityConfig,
    TrainConfig,
)

Config = TypeVar("Config", bound=BaseModel)

_COMMANDS: dict[type, str] = {
    CollectConfig: "collect",
    EvalConfig: "eval",
    OverfitConfig: "overfit",
    ProximityConfig: "proximity",
    TrainConfig: "train",
}

# These skip Hydra's grammar, which would trip over `my runs (2)` and read `2024` as a number.
_TEXT_KEYS = frozenset(
    {"output", "checkpoint", "run", "data.path", "benchmark.python", "model.backbone"}
    | {"backbone", "benchmark.parameters.arm_poses"}
    | {"logger.project", "logger.entity", "logger.name"}
)
# A benchmark checks these, as a checkpoint may yet name the benchmark.
_CHECKED_LATER = ("benchmark.settings.", "benchmark.parameters.", "data.keywords")


def load_config(kind: type[Config], overrides: Sequence[str] = ()) -> Config:
    """Compose a command's config from `key=value` overrides, as the command line does."""
    command = _COMMANDS[kind]
    groups = config_groups()
    choices: list[str] = []
    values: dict[str, str] = {}
    texts: dict[str, str | None] = {}
    for override in overrides:
        key, equals, value = override.partition("=")
        key = key.lstrip("+")  # We check the keys ourselves, so Hydra's `+` means nothing here.
        if not equals or not value:
            raise InputError(f"{override!r} has no value. Write settings as key=value.")
        if key in groups:
            if value not in groups[key]:
                raise InputError.unknown(key, value, groups[key])
            choices.append(f"{key}={value}")
        elif key in _TEXT_KEYS:
            texts[key] = _unquote(value)
        else:
            values[key] = value

    with _our_hydra():
        known = list(_keys(_compose(command, choices)))
        for key in (*values, *texts):
            if key not in known and not key.startswith(_CHECKED_LATER):
                raise _unknown_key(command, key, [*known, *groups])
        settings = _compose(command, [*choices, *(f"++{k}={v}" for k, v in values.items())])
    for key, text in texts.items():
        *sections, name = key.split(".")
        functools.reduce(operator.getitem, sections, settings)[name] = text
    if kind is not CollectConfig and settings["output"] is None:
        raise InputError("Give output=DIR, the folder to write to.")
    try:
        return kind.model_validate(settings)
    except ValidationError as error:
        raise InputError(f"{first_problem(error)}.") from error


def _compose(command: str, overrides: list[str]) -> dict[str, Any]:
    try:
        settings: Any = OmegaConf.to_container(compose(command, overrides), resolve=True)
    except (HydraException, OmegaConfBaseException) as error:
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
    return dict(settings)


def _keys(settings: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _keys(value, f"{prefix}{key}.")
        else:
            yield prefix + key


def _unknown_key(command: str, key: str, known: list[str]) -> InputError:
    nested = [name for name in known if name.endswith(f".{key}")]
    nearest = nested or difflib.get_close_matches(key, known, n=1)
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"See `manipaudit {command} --help`."
    return InputError(f"{command} has no setting {key!r}. {hint}")


def _unquote(value: str) -> str | None:
    if value == "null":
        return None
    quoted = len(value) > 2 and value[0] == value[-1] and value[0] in "'\""
    return value[1:-1] if quoted else value


@contextmanager
def _our_hydra() -> Iterator[None]:
    """Hydra is a singleton, and the calling program may be using it too."""
    theirs = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        with initialize_config_dir(str(CONFIGS), version_base="1.3"):
            yield
    finally:
        GlobalHydra.instance().hydra = theirs
