"""What a server says of itself, held against the config and against what it said before."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from probes.envs import InputError, Protocol, Task
from probes.policies.config import ForeignConfig
from probes.policies.foreign.conventions import REPORT
from probes.system.files import differences

_LONGEST_RECORD = 20_000
_SENDING = {
    "send_wrist_image": "policy.observation.images (CAMERA=null leaves one out)",
    "send_state": "policy.observation.state (null leaves it out)",
}


class Greeting:
    """Shared by all replicas, so that a run never mixes two policies that own up to differing."""

    def __init__(self, config: ForeignConfig) -> None:
        self._config = config
        self.metadata: dict[str, Any] | None = None

    def hear(self, metadata: Any) -> None:
        said = _as_json(metadata if isinstance(metadata, dict) else {"metadata": metadata})
        if self.metadata is None:
            self.metadata = said
        if self._config.same_metadata and (changes := differences(self.metadata, said)):
            raise InputError(
                f"A server's metadata is not the first one's: {changes[0]}. Serve one policy at "
                "every address, or give policy.same_metadata=false if this does not matter."
            )

    def record(self) -> Any:
        """What a run keeps of it, and so requires when it resumes."""
        text = json.dumps(self.metadata, sort_keys=True)
        if not self._config.same_metadata:
            return None
        return self.metadata if len(text) <= _LONGEST_RECORD else _digest(text.encode())

    def check(self, protocol: Protocol, tasks: Sequence[Task], sent: Mapping[str, bool]) -> None:
        """`sent` is what the conventions send, in the words of vla-eval's parameters."""
        said = self.metadata or {}
        if isinstance(ours := said.get(REPORT), dict):
            self._check_our_own(ours, protocol, tasks)
        elif self._config.name == "vla_eval":
            self._check_vla_evals(said, sent)

    def _check_vla_evals(self, said: dict[str, Any], sent: Mapping[str, bool]) -> None:
        """There, a server's parameters reconfigure the benchmark. Here nothing may."""
        config, asked = self._config, _map(said, "observation_params")
        for key, advice in _SENDING.items():
            # Some servers read all that they are sent, and some fill in black for what they lack.
            if bool(asked.get(key)) != sent[key] and key not in config.parameters:
                raise InputError(
                    f"The server asks for {key}={bool(asked.get(key))}, but the config sends "
                    f"{'one' if sent[key] else 'none'}. Change {advice}, or overrule this with "
                    f"policy.parameters.{key}={str(sent[key]).lower()}."
                )
        for key, value in asked.items():
            granted = key in config.parameters and config.parameters[key] == value
            if not granted and value is not None and key not in _SENDING:
                raise InputError(
                    f"The server asks its benchmark for {key}={value!r:.80}, which this config "
                    "does not give it. Match it with the benchmark.* and policy.* keys, or decide "
                    f"that it does not matter, and then say so: policy.parameters.{key}=VALUE."
                )
        for part, spec in _map(said, "action_spec").items():
            theirs = spec.get("format") if isinstance(spec, dict) else None
            if theirs not in ("raw", *config.formats.get(part, ())):
                raise InputError(
                    f"The server's {part} is {theirs}, which this config does not take. See that "
                    "it is the benchmark's, or convert it with the policy.action.* keys, and then "
                    f"say so: policy.formats.{part}={theirs}."
                )

    def _check_our_own(
        self, said: dict[str, Any], protocol: Protocol, tasks: Sequence[Task]
    ) -> None:
        wanted = {**self._config.conventions(), "action_space": protocol.action_space.name}
        if changes := differences({key: said.get(key) for key in wanted}, wanted):
            raise InputError(
                f"The server was started with other conventions: {changes[0]}. "
                "Give serve and this command the same policy= and robot."
            )
        known = said.get("task_keys")
        keys = (key for task in tasks for key in task.subtasks or [protocol.key_of(task)])
        if known is not None and (unknown := [key for key in keys if key not in known]):
            raise InputError(
                f"The served probe has no code for {unknown[0]!r}. Leave it out with tasks=[...]."
            )


def _map(said: dict[str, Any], key: str) -> dict[str, Any]:
    return said[key] if isinstance(said.get(key), dict) else {}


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
