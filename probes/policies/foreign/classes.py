"""A user's Python class as a policy, in this process."""

import hashlib
import importlib.util
import pkgutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from probes.envs import InputError, Observation, Protocol, Task
from probes.policies.base import Policy, Reply, Request
from probes.policies.config import ForeignConfig
from probes.policies.foreign.base import ForeignPolicy
from probes.system.errors import one_line
from probes.system.paths import expand_home


def load_class(config: ForeignConfig) -> Policy:
    """Build `config.target`: a `Policy` as it is, or else anything with an `infer` method."""
    try:
        if ":" not in (config.target or ""):
            raise ValueError("it has no colon")
        built = _resolve(config.target or "")(**config.arguments)
    except (Exception, SystemExit) as error:
        raise InputError(
            f"policy.target={config.target} cannot be built ({one_line(error)}). Give "
            "MODULE:CLASS or FILE.py:CLASS, and its arguments as policy.arguments.NAME=VALUE."
        ) from error
    if isinstance(built, Policy):
        if not config.is_plain():
            raise InputError(
                f"{config.target} is a probes.Policy, which takes observations as they are. Give "
                "it policy=python, with no other policy.* keys than target, arguments and timeout."
            )
        built.timeout = built.timeout or config.timeout
        return built
    if not callable(getattr(built, "infer", None)):
        raise InputError(f"{config.target} is no probes.Policy, and has no method infer().")
    return ClassPolicy(config, built)


def describe_class(config: ForeignConfig) -> dict[str, Any]:
    """A class that has been loaded. Its file may move between two commands, but not change."""
    place, _, name = (config.target or "").rpartition(":")
    path = place if place.endswith(".py") else getattr(sys.modules.get(place), "__file__", None)
    source = path and hashlib.sha256(expand_home(path).read_bytes()).hexdigest()[:16]
    return {"class": f"{Path(place).name}:{name}", "source": source, "arguments": config.arguments}


class ClassPolicy(ForeignPolicy):
    """`infer(observation)` gives a reply, both as dicts. One with `reset()` is stateful."""

    def __init__(self, config: ForeignConfig, built: Any) -> None:
        self._built = built
        self._reset = getattr(built, "reset", None)
        super().__init__(config, bool(self._reset) if config.stateful is None else config.stateful)
        if self._stateful and not (self._reset or config.observation.restart):
            raise InputError(
                f"{config.target} is declared stateful, but has no method reset(), so it would "
                "carry one episode into the next. Give it one."
            )
        self.timeout = config.timeout

    def describe(self) -> dict[str, Any]:
        return {"name": type(self._built).__name__, **super().describe()}

    def act(self, requests: Sequence[Request]) -> Sequence[Reply]:
        return [self._infer(r.observation, self._is_restart(r.handle)) for r in requests]

    def _try(self, observation: Observation, protocol: Protocol, tasks: Sequence[Task]) -> Reply:
        return self._infer(observation, restart=True)

    def _infer(self, observation: Observation, restart: bool) -> Reply:
        if restart and self._stateful and self._reset:
            self._reset()
        reply = self._built.infer(self._conventions.write_observation(observation, restart))
        return self._conventions.read_reply(reply, decisions=1)


def _resolve(target: str) -> Any:
    """Its neighbours can be imported, as under `python FILE.py` or `python -m MODULE`."""
    place, _, name = target.rpartition(":")
    path = expand_home(place).resolve()
    folder = str(path.parent if place.endswith(".py") else Path.cwd())
    if folder not in sys.path:
        sys.path.insert(0, folder)
    if not place.endswith(".py"):
        return pkgutil.resolve_name(target)
    spec = importlib.util.spec_from_file_location(f"_policy_{path.stem}", path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return getattr(module, name)
