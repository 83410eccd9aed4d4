"""Checks a server's handshake metadata against the config and against earlier handshakes."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from probes.envs import InputError, Protocol, Task
from probes.policies.config import ForeignConfig
from probes.policies.foreign.conventions import EXTRAS_KEY
from probes.system.files import differences

_MAX_RECORDED_CHARACTERS = 20_000
_ABSOLUTE = "absolute_action"
# vla-eval's names for the values of policy.action.rotation.
_FORMATS: dict[str, str] = {
    "axis_angle": "axis_angle",
    "euler": "euler_xyz",
    "euler_intrinsic": "euler_xyz",  # That name does not say which axes.
    "quaternion_xyzw": "quaternion_xyzw",
    "6d_interleaved": "rot6d_interleaved",
}
_OPTIONAL_INPUTS = {
    "send_wrist_image": "policy.observation.images (CAMERA=null leaves one out)",
    "send_state": "policy.observation.state (null leaves it out)",
}


class Handshake:
    """Shared by all replicas, so that a run never mixes servers whose metadata differ."""

    def __init__(self, config: ForeignConfig) -> None:
        self._config = config
        self.metadata: dict[str, Any] | None = None

    def receive(self, metadata: Any) -> None:
        received = _as_json(metadata if isinstance(metadata, dict) else {"metadata": metadata})
        if self.metadata is None:
            self.metadata = received
        if self._config.same_metadata and (changes := differences(self.metadata, received)):
            raise InputError(
                f"A server's metadata differs from the first server's: {changes[0]}. Serve one "
                "policy at every address, or give policy.same_metadata=false to allow this."
            )

    def record(self) -> Any:
        """The metadata, or its hash, that a run records and that must match when it resumes."""
        text = json.dumps(self.metadata, sort_keys=True)
        if not self._config.same_metadata:
            return None
        return self.metadata if len(text) <= _MAX_RECORDED_CHARACTERS else _digest(text.encode())

    def check(self, protocol: Protocol, tasks: Sequence[Task], sent: Mapping[str, bool]) -> None:
        """`sent` is `Conventions.sent`."""
        received = self.metadata or {}
        if isinstance(ours := received.get(EXTRAS_KEY), dict):
            self._check_our_server(ours, protocol, tasks)
        elif self._config.name == "vla_eval":
            self._check_vla_eval_server(received, sent)

    def _check_vla_eval_server(self, received: dict[str, Any], sent: Mapping[str, bool]) -> None:
        """vla-eval lets a server's parameters reconfigure the benchmark. We refuse instead."""
        if problems := list(self._find_mismatches(received, sent)):
            raise InputError("\n".join(problems))

    def _find_mismatches(self, received: dict[str, Any], sent: Mapping[str, bool]) -> Iterator[str]:
        config, requested = self._config, _map(received, "observation_params")
        for key, advice in _OPTIONAL_INPUTS.items():
            # Some servers use every input that they get, and some replace a missing one with black.
            if bool(requested.get(key)) != sent[key] and key not in config.parameters:
                yield (
                    f"The server asks for {key}={bool(requested.get(key))}, but the config sends "
                    f"{'one' if sent[key] else 'none'}. Change {advice}, or overrule this with "
                    f"policy.parameters.{key}={str(sent[key]).lower()}."
                )
        if requested.get(_ABSOLUTE) and not config.action.absolute:
            yield (
                f"The server asks for {_ABSOLUTE}=True. Give policy.action.absolute=true, with "
                "the policy.action.rotation, scale and gripper of its poses."
            )
        for key, value in requested.items():
            granted = key in config.parameters and config.parameters[key] == value
            is_exempt = key in (*_OPTIONAL_INPUTS, _ABSOLUTE, *(config.ignored or ()))
            if not (granted or is_exempt or value is None):
                yield (
                    f"The server asks its benchmark for {key}={value!r:.80}, which this config "
                    "does not give it. Match it with the benchmark.* and policy.* keys if it "
                    f"matters, and then accept it with policy.parameters.{key}=VALUE."
                )
        accepted = dict(config.formats)
        if rotation := config.action.rotation:  # A conversion overrules what a preset accepts.
            accepted["rotation"] = [_FORMATS.get(rotation, rotation)]
        if config.action.absolute and not requested.get(_ABSOLUTE):  # Some call poses deltas.
            accepted["position"] = ["absolute_xyz"]
        for part, spec in _map(received, "action_spec").items():
            theirs = spec.get("format") if isinstance(spec, dict) else None
            if theirs in ("raw", *accepted.get(part, ())):
                continue
            if accepted.get(part) != config.formats.get(part):
                key = "rotation" if part == "rotation" else "absolute"
                yield f"The server's {part} is {theirs}. Change policy.action.{key} to match."
            else:
                yield (
                    f"The server's {part} is {theirs}, which this config does not accept. If the "
                    "benchmark's format differs, convert it with the policy.action.* keys. Then "
                    f"accept it with policy.formats.{part}={theirs}."
                )

    def _check_our_server(
        self, received: dict[str, Any], protocol: Protocol, tasks: Sequence[Task]
    ) -> None:
        wanted = {**self._config.conventions(), "action_space": protocol.action_space.name}
        if changes := differences({key: received.get(key) for key in wanted}, wanted):
            raise InputError(
                f"The server was started with other conventions: {changes[0]}. "
                "Give serve and this command the same policy= and robot."
            )
        task_keys = received.get("task_keys")
        keys = (key for task in tasks for key in task.subtasks or [protocol.key_of(task)])
        if task_keys is not None and (unknown := [key for key in keys if key not in task_keys]):
            raise InputError(
                f"The served probe has no code for {unknown[0]!r}. Leave it out with tasks=[...]."
            )


def _map(received: dict[str, Any], key: str) -> dict[str, Any]:
    return received[key] if isinstance(received.get(key), dict) else {}


def _as_json(metadata: dict[Any, Any]) -> dict[str, Any]:
    def convert(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return value.tolist()
        return _digest(value) if isinstance(value, bytes) else repr(value)

    return dict(
        json.loads(json.dumps(metadata, default=convert, skipkeys=True), parse_constant=str)
    )


def _digest(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"
