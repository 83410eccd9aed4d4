"""Refusing the keys that a user has set, but that the other settings leave without effect."""

import logging
from collections.abc import Callable, Collection, Mapping
from typing import Any

from probes.envs import InputError
from probes.system.files import flatten

log = logging.getLogger(__name__)

_Settings = Mapping[str, Any]

# Some keys or sections, when they are idle, and why.
_RULES: tuple[tuple[tuple[str, ...], Callable[[_Settings], object], str], ...] = (
    (
        (
            *("policy.reconnect", "policy.same_metadata"),
            *("policy.parameters", "policy.ignored", "policy.formats"),
        ),
        lambda settings: settings.get("policy.target"),
        "is for a server, and policy.target is a class",
    ),
    (
        ("policy.parameters", "policy.ignored", "policy.formats"),
        lambda settings: settings.get("policy.name") != "vla_eval",
        "is only for a vla-eval server",
    ),
    (
        (
            *("policy.target", "policy.arguments", "policy.address", "policy.reconnect"),
            *("policy.same_metadata", "policy.action.key", "policy.observation.channels_first"),
            *("policy.observation.restart", "policy.observation.task_key"),
        ),
        lambda settings: settings.get("policy.name") == "lerobot",
        "is for a server or a class, and not for a lerobot checkpoint",
    ),
    (
        ("logger.every",),
        # Those keys mark `eval`, `overfit` and `ablate`, which train nothing.
        lambda settings: "stop_early" in settings and "diagnostics" not in settings,
        "is for a training's losses",
    ),
    (
        ("policy.observation.pad",),
        lambda settings: settings.get("policy.observation.size") is None,
        "applies only with policy.observation.size",
    ),
    (
        ("policy.observation.state_values",),
        lambda settings: settings.get("policy.observation.state") is None,
        "applies only with policy.observation.state",
    ),
    (
        ("device",),
        lambda settings: (
            settings["device"] == "cuda"
            and settings.get("policy.name", "checkpoint") not in ("checkpoint", "lerobot")
            and settings.keys().isdisjoint({"diagnostics", "port"})  # Not `audit` or `serve`.
            and not settings["cluster"]
        ),
        "places only a checkpoint, and this policy chooses its own device",
    ),
    (
        ("trainer.loss", "trainer.smooth_l1_beta"),
        lambda settings: settings["model.head"] == "flow",
        "is not read by the flow head, which has its own loss",
    ),
    (
        ("trainer.smooth_l1_beta",),
        lambda settings: settings["trainer.loss"] != "smooth_l1",
        "applies only with trainer.loss=smooth_l1",
    ),
    (
        ("model.bottleneck", "model.image_dropout"),
        lambda settings: not settings["model.image"],
        "applies only with model.image=true",
    ),
    (
        ("trainer.encoder_learning_rate",),
        lambda settings: settings["model.frozen"],
        "applies only with model.frozen=false",
    ),
    (
        ("trainer.crop_area", "trainer.noise_area", "trainer.noise_probability"),
        lambda settings: not settings["trainer.augment"],
        "applies only with trainer.augment=true",
    ),
)


def refuse_unused_settings(
    settings: _Settings, defaults: _Settings, given: Collection[str], only_warn: bool
) -> None:
    """`defaults` is flat. A key that was `given` its default value misleads nobody."""
    flat = flatten(settings)
    changed = [key for key in given if flat.get(key, ...) != defaults.get(key)]
    for sections, is_idle, reason in _RULES:
        for key in changed:
            if f"{key}.".startswith(tuple(f"{name}." for name in sections)) and is_idle(flat):
                if not only_warn:
                    raise InputError(f"{key} {reason}. Leave it out.")
                log.warning("%s %s, so it has no effect.", key, reason)
