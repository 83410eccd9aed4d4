"""From a command's `key=value` overrides to its validated config."""

import difflib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar, cast

from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import BaseModel, ValidationError
from yaml import YAMLError

from probes.audit.config import AuditConfig
from probes.cli.composing import compose_groups, parse_values
from probes.cli.default_experiment import default_experiment, demos_for_cache, experiment_for
from probes.cli.former_defaults import read_start, restore_former_audit, restore_former_defaults
from probes.cli.groups import config_groups
from probes.cli.idle_settings import check_idle_settings
from probes.cli.shareable import shareable_command
from probes.cli.user_configs import read_policy_file, refuse_code
from probes.data.config import COLLECTION
from probes.envs import InputError, find_benchmark
from probes.records import run as run_files
from probes.system.errors import first_problem
from probes.system.files import flatten
from probes.system.paths import expand_home
from probes.workflows.config import (
    AblateConfig,
    CollectConfig,
    DiagnoseConfig,
    DoctorConfig,
    EvalConfig,
    InspectConfig,
    OverfitConfig,
    ProximityConfig,
    ServeBenchmarkConfig,
    ServeCheckpointConfig,
    TrainConfig,
)

Config = TypeVar("Config", bound=BaseModel)

_COMMANDS: dict[type, str] = {
    AblateConfig: "ablate",
    AuditConfig: "audit",
    CollectConfig: "collect",
    DiagnoseConfig: "diagnose",
    DoctorConfig: "doctor",
    EvalConfig: "eval",
    InspectConfig: "inspect",
    OverfitConfig: "overfit",
    ProximityConfig: "proximity",
    ServeBenchmarkConfig: "serve_benchmark",
    ServeCheckpointConfig: "serve_checkpoint",
    TrainConfig: "train",
}

# These skip Hydra's grammar, which would trip over `my runs (2)` and read `2024` as a number.
TEXT_KEYS = frozenset(
    {"output", "checkpoint", "run", "data.path", "benchmark.python", "model.backbone"}
    | {"backbone", "model.language", "benchmark.parameters.arm_poses"}
    | {"baseline", "reference", "claim.baseline", "claim.score"}
    | {"logger.project", "logger.entity", "logger.name"}
    | {"cluster", "host", "method.name", "policy.target", "benchmark.bridge.instruction"}
    | {"policy.data.path", "policy.path", "policy.python", "paraphrases"}
)
# Maps that take any key here. A benchmark checks its own later, once it is known which one it is.
_OPEN_MAPS = (
    *("benchmark.settings", "benchmark.parameters", "benchmark.bridge", "data.keywords"),
    "data.rendering",
    *("method.configuration", "policy.arguments", "policy.formats", "policy.parameters"),
    *("policy.observation.images", "model.head_settings", "policy.data.keywords"),
)

# If the user gives one of these to an audit, it also applies to the audit's trainings.
_SHARED_WITH_PROBE = (
    *("benchmark", "tasks", "episodes", "split", "workers", "worker_timeout", "device", "cluster"),
    *("exact", "traces", "interactions", "logger.mode", "logger.project", "logger.entity"),
)


@dataclass
class _Sorted:
    """Overrides by kind. `unlisted` is a bridged or plugin benchmark, which has no config."""

    choices: list[str] = field(default_factory=list)
    values: dict[str, str] = field(default_factory=dict)
    texts: dict[str, Any] = field(default_factory=dict)
    from_file: dict[str, Any] = field(default_factory=dict)
    unlisted: str | None = None


def load_config(
    kind: type[Config],
    overrides: Sequence[str] = (),
    config_dir: str | PathLike[str] | None = None,
) -> Config:
    """Compose a command's config from `key=value` overrides, as the command line does."""
    folder = None if config_dir is None else expand_home(config_dir)
    settings = compose_settings(kind, overrides, folder)
    if kind is AuditConfig and not settings["benchmark"]["name"]:
        raise InputError("Give benchmark=NAME. `manipaudit list` shows the benchmarks.")
    if kind not in (CollectConfig, DoctorConfig) and settings.get("output", "") is None:
        raise InputError("Give output=DIR, the folder to write to.")
    if kind is AuditConfig:
        settings["command"] = shareable_command("audit", overrides, folder is not None)
    try:
        return kind.model_validate(settings)
    except ValidationError as error:
        raise InputError(f"{first_problem(error)}.") from error


def config_of(command: str) -> type[BaseModel]:
    return next(kind for kind, name in _COMMANDS.items() if name == command)


def compose_settings(
    kind: type[BaseModel], overrides: Sequence[str], config_dir: Path | None
) -> dict[str, Any]:
    """The resolved config before its values are validated, which is what --cfg job prints."""
    if kind is AuditConfig:
        return _audit_settings(overrides, config_dir)
    return _settings(kind, overrides, config_dir)


def _audit_settings(overrides: Sequence[str], config_dir: Path | None) -> dict[str, Any]:
    """The trainings are composed apart, so a recipe's cheaper protocol never reaches the policy."""
    words = [word.lstrip("+") for word in overrides]
    for_audit = [word for word in words if not word.startswith("probe.")]
    for_probe = [word.removeprefix("probe.") for word in words if word.startswith("probe.")]
    keys = {word.partition("=")[0] for word in for_probe}
    if fixed := sorted(keys & {"output", "benchmark", "condition", "policy"}):
        raise InputError(f"An audit sets probe.{fixed[0]} itself. Leave it out.")
    for word in for_audit:
        if word.startswith(("experiment=", "debug=", "seed=", "model", "trainer")):
            raise InputError(f"That is a setting of the audit's trainings. Give probe.{word}.")
    settings = _settings(AuditConfig, for_audit, config_dir)
    start = _read_start(settings)
    if "steps" not in start:  # A training's folder is refused later.
        start = read_start(None)
    restore_former_audit(settings, start)
    # A reused training can match only under the defaults that it began with.
    reused = [settings["reuse"]] if isinstance(settings["reuse"], str) else settings["reuse"] or ()
    editions = [read_start(expand_home(folder))["edition"] for folder in reused if folder]
    start["edition"] = min([start["edition"], *editions])
    if "experiment" not in keys and (
        recipe := default_experiment(settings, start["edition"], keys)
    ):
        for_probe.insert(0, f"experiment={recipe}")
    shared = [
        word
        for word in for_audit
        if any(_is_within(word.partition("=")[0], key) for key in _SHARED_WITH_PROBE)
    ]
    for_probe = [f"videos={settings['videos']}", "output=unused", *shared, *for_probe]
    return {**settings, "probe": _settings(TrainConfig, for_probe, config_dir, start)}


def _read_start(settings: Mapping[str, Any]) -> dict[str, Any]:
    return read_start(expand_home(settings["output"]) if settings["output"] else None)


def _settings(
    kind: type[BaseModel],
    overrides: Sequence[str],
    config_dir: Path | None,
    start: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """`start` is the manifest of the audit that a training belongs to."""
    command, groups = _COMMANDS[kind], config_groups(config_dir)
    parsed = _sort(overrides, groups)
    chosen = dict(choice.split("=", 1) for choice in parsed.choices)
    if kind is TrainConfig and "experiment" not in chosen:
        chosen["experiment"] = experiment_for(parsed.unlisted or chosen.get("benchmark"))
        parsed.choices.append(f"experiment={chosen['experiment']}")
    if kind is CollectConfig and "data" not in chosen and not parsed.texts.get("output"):
        parsed.choices.append(f"data={demos_for_cache(chosen.get('benchmark'))}")
    with _explaining_errors(command):
        config = compose_groups(command, parsed.choices, config_dir)
        defaults = flatten(_resolved(config))
        if config_dir:
            refuse_code(defaults, config_dir)
        open_maps = [name for name in _OPEN_MAPS if name.partition(".")[0] in config]
        for key in (*parsed.values, *parsed.texts, *parsed.from_file):
            if key not in defaults and not any(_is_within(key, name) for name in open_maps):
                raise _unknown_key(command, key, [*defaults, *groups])
        typed = parse_values(parsed.values)
        for key, value in typed.items():
            OmegaConf.update(config, key, value, force_add=True)
        settings = _resolved(config)
    if group := min(settings.keys() & {"experiment", "debug"}, default=None):
        raise InputError(
            f"The first line of {group}/{chosen.get(group, 'NAME')}.yaml must be exactly "
            "`# @package _global_`, with no byte order mark before it. Mend that line."
        )
    for key, value in (_not_overruled(parsed.from_file, typed) | parsed.texts).items():
        _assign(settings, key, value)
    _drop_what_no_longer_applies(settings, parsed)
    if parsed.unlisted:  # Drop the unset keys of the benchmark that the recipe named.
        benchmark = settings["benchmark"]
        for name in ("settings", "parameters"):
            benchmark[name] = {
                k: value for k, value in benchmark[name].items() if value is not None
            }
        benchmark["name"] = parsed.unlisted
    if kind is TrainConfig:
        start = start or _read_start(settings)
        restore_former_defaults(settings, chosen["experiment"], flatten(typed), start)
    # A folder that an earlier release began must resume with its own command.
    is_earlier = start["edition"] == 1 if start else _has_begun(settings.get("output"))
    check_idle_settings(settings, defaults, [*flatten(typed), *parsed.from_file], is_earlier)
    return settings


def _drop_what_no_longer_applies(settings: dict[str, Any], parsed: _Sorted) -> None:
    """A recipe for scripted demos also takes recorded ones, and one for DINOv2 another backbone."""
    if settings.get("data", {}).get("path"):
        for key in COLLECTION:
            if not any(_is_within(typed_key, f"data.{key}") for typed_key in parsed.values):
                settings["data"].pop(key, None)
    is_other = (parsed.texts.get("model.backbone") or "").startswith(("timm/", "builtin/"))
    if is_other and "model.position_offset" not in parsed.values:
        settings["model"]["position_offset"] = 0


def _has_begun(output: str | None) -> bool:
    """Whether it is a run's folder, or holds the runs of a sweep, an audit or `overfit`."""
    depths = ("", "*/", "*/*/")
    return output is not None and any(
        any(expand_home(output).glob(depth + run_files.MANIFEST)) for depth in depths
    )


def _sort(overrides: Sequence[str], groups: Mapping[str, Sequence[str]]) -> _Sorted:
    parsed = _Sorted()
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


def _not_overruled(from_file: Mapping[str, Any], typed: Mapping[str, Any]) -> dict[str, Any]:
    keys = flatten(typed)
    return {
        key: value
        for key, value in from_file.items()
        if not any(_is_within(key, other) or _is_within(other, key) for other in keys)
    }


def _is_within(key: str, section: str) -> bool:
    return f"{key}.".startswith(f"{section}.")


def _assign(settings: dict[str, Any], key: str, value: Any) -> None:
    *sections, last = key.split(".")
    for name in sections:
        if not isinstance(settings.get(name), dict):
            settings[name] = {}
        settings = settings[name]
    settings[last] = value


def _resolved(config: DictConfig) -> dict[str, Any]:
    return cast(dict[str, Any], OmegaConf.to_container(config, resolve=True))


@contextmanager
def _explaining_errors(command: str) -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException, YAMLError, UnicodeError) as error:
        if group := re.match(r"Could not override '(\w+)'", str(error)):
            raise _unknown_key(command, group[1], []) from error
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


def _unknown_key(command: str, key: str, known: list[str]) -> InputError:
    command = command.partition("_")[0]
    nested = [name for name in known if name.endswith(f".{key}")]
    nearest = nested or difflib.get_close_matches(key, known, n=1)
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"See `manipaudit {command} --help`."
    return InputError(f"{command} has no setting {key!r}. {hint}")


def _as_list(value: str) -> list[str | None]:
    listed = value.removeprefix("[").removesuffix("]") if value[-1] == "]" else value
    return [_unquote(part.strip()) for part in listed.split(",")]


def _unquote(value: str) -> str | None:
    if value == "null":
        return None
    quoted = len(value) > 2 and value[0] == value[-1] and value[0] in "'\""
    return value[1:-1] if quoted else value
