"""From a command's `key=value` overrides to its validated config."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar, cast

from omegaconf import DictConfig, OmegaConf
from pydantic import BaseModel, ValidationError

from probes.audit.config import AuditConfig
from probes.cli.composing import compose_groups, explaining_errors, parse_values, unknown_key
from probes.cli.default_experiment import default_experiment, demos_for_cache, experiment_for
from probes.cli.former_defaults import (
    read_existing_manifest,
    restore_former_audit,
    restore_former_defaults,
)
from probes.cli.groups import config_groups
from probes.cli.override_parsing import ParsedOverrides, parse_overrides
from probes.cli.shareable import shareable_command
from probes.cli.unused_settings import refuse_unused_settings
from probes.cli.user_configs import refuse_code
from probes.data.config import COLLECTION
from probes.envs import InputError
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
    manifest = _manifest_of_output(settings)
    if "steps" not in manifest:  # A training's folder is refused later.
        manifest = read_existing_manifest(None)
    restore_former_audit(settings, manifest)
    # A reused training can match only under the defaults that it began with.
    reused = [settings["reuse"]] if isinstance(settings["reuse"], str) else settings["reuse"] or ()
    editions = [
        read_existing_manifest(expand_home(folder))["edition"] for folder in reused if folder
    ]
    manifest["edition"] = min([manifest["edition"], *editions])
    if "experiment" not in keys and (
        recipe := default_experiment(settings, manifest["edition"], keys)
    ):
        for_probe.insert(0, f"experiment={recipe}")
    shared = [
        word
        for word in for_audit
        if any(is_within_section(word.partition("=")[0], key) for key in _SHARED_WITH_PROBE)
    ]
    for_probe = [f"videos={settings['videos']}", "output=unused", *shared, *for_probe]
    return {**settings, "probe": _settings(TrainConfig, for_probe, config_dir, manifest)}


def _manifest_of_output(settings: Mapping[str, Any]) -> dict[str, Any]:
    return read_existing_manifest(expand_home(settings["output"]) if settings["output"] else None)


def _settings(
    kind: type[BaseModel],
    overrides: Sequence[str],
    config_dir: Path | None,
    manifest: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """`manifest` is that of the audit that a training belongs to."""
    command, groups = _COMMANDS[kind], config_groups(config_dir)
    parsed = parse_overrides(overrides, groups)
    chosen = dict(choice.split("=", 1) for choice in parsed.choices)
    if kind is TrainConfig and "experiment" not in chosen:
        chosen["experiment"] = experiment_for(parsed.unlisted or chosen.get("benchmark"))
        parsed.choices.append(f"experiment={chosen['experiment']}")
    if kind is CollectConfig and "data" not in chosen and not parsed.texts.get("output"):
        parsed.choices.append(f"data={demos_for_cache(chosen.get('benchmark'))}")
    with explaining_errors(command):
        config = compose_groups(command, parsed.choices, config_dir)
        defaults = flatten(_resolved(config))
        if config_dir:
            refuse_code(defaults, config_dir)
        open_maps = [name for name in _OPEN_MAPS if name.partition(".")[0] in config]
        for key in (*parsed.values, *parsed.texts, *parsed.from_file):
            if key not in defaults and not any(is_within_section(key, name) for name in open_maps):
                raise unknown_key(command, key, [*defaults, *groups])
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
        manifest = manifest or _manifest_of_output(settings)
        restore_former_defaults(settings, chosen["experiment"], flatten(typed), manifest)
    # Only warn for a folder that has begun, so that its original command still resumes it.
    is_earlier = manifest["edition"] == 1 if manifest else _has_begun(settings.get("output"))
    refuse_unused_settings(settings, defaults, [*flatten(typed), *parsed.from_file], is_earlier)
    return settings


def _drop_what_no_longer_applies(settings: dict[str, Any], parsed: ParsedOverrides) -> None:
    """A recipe for scripted demos also takes recorded ones, and one for DINOv2 another backbone."""
    if settings.get("data", {}).get("path"):
        for key in COLLECTION:
            if not any(is_within_section(typed_key, f"data.{key}") for typed_key in parsed.values):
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


def _not_overruled(from_file: Mapping[str, Any], typed: Mapping[str, Any]) -> dict[str, Any]:
    keys = flatten(typed)
    return {
        key: value
        for key, value in from_file.items()
        if not any(is_within_section(key, other) or is_within_section(other, key) for other in keys)
    }


def is_within_section(key: str, section: str) -> bool:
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
