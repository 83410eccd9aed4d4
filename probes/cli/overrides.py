"""Hydra overrides to a validated config. Hydra goes no further into the code than this."""

import difflib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import BaseModel, ValidationError

from probes.cli.groups import CONFIGS, config_groups
from probes.cli.policy_file import read_policy_file
from probes.envs import InputError, find_benchmark
from probes.errors import first_problem
from probes.paths import expand_home
from probes.workflows.config import (
    CollectConfig,
    DoctorConfig,
    EvalConfig,
    OverfitConfig,
    ProximityConfig,
    ServeBenchmarkConfig,
    ServeCheckpointConfig,
    TrainConfig,
)

Config = TypeVar("Config", bound=BaseModel)

_COMMANDS: dict[type, str] = {
    CollectConfig: "collect",
    DoctorConfig: "doctor",
    EvalConfig: "eval",
    OverfitConfig: "overfit",
    ProximityConfig: "proximity",
    ServeBenchmarkConfig: "serve_benchmark",
    ServeCheckpointConfig: "serve_checkpoint",
    TrainConfig: "train",
}

# These skip Hydra's grammar, which would trip over `my runs (2)` and read `2024` as a number.
_TEXT_KEYS = frozenset(
    {"output", "checkpoint", "run", "data.path", "benchmark.python", "model.backbone"}
    | {"backbone", "benchmark.parameters.arm_poses"}
    | {"logger.project", "logger.entity", "logger.name"}
    | {"host", "method.name", "policy.target", "benchmark.bridge.instruction"}
)
# Maps whose keys are not ours to list, or that a benchmark checks, as a checkpoint may yet name it.
_OPEN_MAPS = (
    *("benchmark.settings", "benchmark.parameters", "benchmark.bridge", "data.keywords"),
    *("method.configuration", "policy.arguments", "policy.formats", "policy.parameters"),
    "policy.observation.images",
)


def load_config(kind: type[Config], overrides: Sequence[str] = ()) -> Config:
    """Compose a command's config from `key=value` overrides, as the command line does."""
    command = _COMMANDS[kind]
    groups = config_groups()
    choices: list[str] = []
    values: dict[str, str] = {}
    texts: dict[str, str | None] = {}
    from_file: dict[str, Any] = {}
    unlisted = None
    for override in overrides:
        key, equals, value = override.partition("=")
        key = key.lstrip("+")  # We check the keys ourselves, so Hydra's `+` means nothing here.
        if not equals or not value:
            raise InputError(f"{override!r} has no value. Write settings as key=value.")
        if key == "policy" and value.lower().endswith((".yaml", ".yml")):
            base, from_file = read_policy_file(expand_home(value), groups[key])
            choices.append(f"{key}={base}")
        elif key == "benchmark" and value not in groups[key]:
            unlisted = find_benchmark(value).name  # Another package's, or bridged.
        elif key in groups:
            if value not in groups[key]:
                raise InputError.unknown(key, value, groups[key])
            choices.append(f"{key}={value}")
        elif key == "policy.address":  # Hydra's grammar has no room for a URL's query.
            addresses = value.removeprefix("[").removesuffix("]") if value[-1] == "]" else value
            values[key] = json.dumps([_unquote(part.strip()) for part in addresses.split(",")])
        elif key in _TEXT_KEYS:
            texts[key] = _unquote(value)
        else:
            values[key] = value

    with _our_hydra():
        sections = _compose(command, choices)
        known = list(_keys(sections))
        for key in (*values, *texts, *from_file):
            is_open = key.partition(".")[0] in sections and any(
                f"{key}.".startswith(f"{name}.") for name in _OPEN_MAPS
            )
            if key not in known and not is_open:
                raise _unknown_key(command, key, [*known, *groups])
        settings = _compose(command, [*choices, *(f"++{k}={v}" for k, v in values.items())])
    for key, value in from_file.items():  # The command line overrules the file.
        typed = {
            k: _section(settings, k)[_leaf(k)] for k in values if f"{k}.".startswith(f"{key}.")
        }
        _assign(settings, {key: value, **typed})
    _assign(settings, texts)
    if unlisted:  # A recipe's own benchmark may have left its keys behind.
        for name in ("settings", "parameters"):
            given = settings["benchmark"][name].items()
            settings["benchmark"][name] = {key: value for key, value in given if value is not None}
        settings["benchmark"]["name"] = unlisted
    if kind not in (CollectConfig, DoctorConfig) and settings.get("output", "") is None:
        raise InputError("Give output=DIR, the folder to write to.")
    try:
        return kind.model_validate(settings)
    except ValidationError as error:
        raise InputError(f"{first_problem(error)}.") from error


def _assign(settings: dict[str, Any], values: Mapping[str, Any]) -> None:
    for key, value in values.items():
        _section(settings, key)[_leaf(key)] = value


def _section(settings: dict[str, Any], key: str) -> dict[str, Any]:
    """The map that holds a dotted key, made if need be."""
    for name in key.split(".")[:-1]:
        if not isinstance(settings.get(name), dict):
            settings[name] = {}
        settings = settings[name]
    return settings


def _leaf(key: str) -> str:
    return key.rpartition(".")[2]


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
    command = command.partition("_")[0]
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
