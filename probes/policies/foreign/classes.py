"""A user's Python class as a policy, in this process."""

import hashlib
import importlib.util
import pkgutil
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from probes.envs import InputError, Observation, Protocol, Task
from probes.policies.base import Policy, Reply, Request
from probes.policies.config import DEFAULT_TIMEOUT, ForeignConfig
from probes.policies.foreign.base import ForeignPolicy
from probes.policies.users_code import time_limit
from probes.system.errors import one_line
from probes.system.paths import expand_home


def load_class(config: ForeignConfig) -> Policy:
    """Build `config.target`, which is a `Policy` or any class with an `infer` method."""
    try:
        if ":" not in (config.target or ""):
            raise ValueError("it has no colon")
        with time_limit(max(config.timeout, DEFAULT_TIMEOUT)):  # Imports can take a while.
            build = _resolve(config.target or "")
        with time_limit(config.timeout):
            instance = build(**config.arguments)
    except TimeoutError as error:
        raise InputError(
            f"policy.target={config.target} cannot be built: {error}. Raise policy.timeout."
        ) from error
    except (Exception, SystemExit) as error:
        raise InputError(
            f"policy.target={config.target} cannot be built ({one_line(error)}). Give "
            "MODULE:CLASS or FILE.py:CLASS, and its arguments as policy.arguments.NAME=VALUE."
        ) from error
    if isinstance(instance, Policy):
        if keys := config.message_keys() + ["name"] * (config.name != "python"):
            raise InputError(
                f"{config.target} is a probes.Policy, which takes requests and no messages, so "
                f"policy.{keys[0]} would be ignored. Give it policy=python, and leave that out."
            )
        if config.timeout != DEFAULT_TIMEOUT or instance.timeout is None:
            instance.timeout = config.timeout
        return instance
    if not callable(getattr(instance, "infer", None)):
        raise InputError(f"{config.target} is not a probes.Policy, and has no method infer().")
    return ClassPolicy(config, instance)


def describe_class(config: ForeignConfig) -> dict[str, Any]:
    """Identify a loaded class by its source's hash, so that its file may move but not change."""
    where, _, name = (config.target or "").rpartition(":")
    path = getattr(module_of(config), "__file__", None)
    source = path and hashlib.sha256(Path(path).read_bytes()).hexdigest()[:16]
    return {"class": f"{Path(where).name}:{name}", "source": source, "arguments": config.arguments}


def module_of(config: ForeignConfig) -> ModuleType | None:
    """The module of a target that has been loaded."""
    where = (config.target or "").rpartition(":")[0]
    return sys.modules.get(_module_name(where))


class ClassPolicy(ForeignPolicy):
    """Wraps `infer(observation) -> reply`, both dicts. A class with `reset()` is stateful."""

    def __init__(self, config: ForeignConfig, instance: Any) -> None:
        self.instance = instance
        self._reset = getattr(instance, "reset", None)
        super().__init__(config, bool(self._reset) if config.stateful is None else config.stateful)
        if self._stateful and not (self._reset or config.observation.restart):
            raise InputError(
                f"{config.target} is declared stateful, but has no method reset(), so it would "
                "carry one episode into the next. Give it one."
            )
        self.timeout = config.timeout

    def describe(self) -> dict[str, Any]:
        return {"name": type(self.instance).__name__, **super().describe()}

    def act(self, requests: Sequence[Request]) -> Sequence[Reply]:
        return [self._infer(r.observation, self._is_restart(r.handle)) for r in requests]

    def _answer_trial(
        self, observation: Observation, protocol: Protocol, tasks: Sequence[Task]
    ) -> Reply:
        with time_limit(self._config.timeout):
            return self._infer(observation, restart=True)

    def _infer(self, observation: Observation, restart: bool) -> Reply:
        if restart and self._stateful and self._reset:
            self._reset()
        reply = self.instance.infer(self.conventions.write_observation(observation, restart))
        return self.conventions.read_reply(reply, decisions=1)


def _module_name(where: str) -> str:
    return f"_policy_{Path(where).stem}" if where.endswith(".py") else where


def _resolve(target: str) -> Any:
    """Import the class, with `sys.path` as `python FILE.py` or `python -m MODULE` would set it."""
    where, _, name = target.rpartition(":")
    path = expand_home(where).resolve()
    folder = str(path.parent if where.endswith(".py") else Path.cwd())
    if folder not in sys.path:
        sys.path.insert(0, folder)
    if not where.endswith(".py"):
        return pkgutil.resolve_name(target)
    spec = importlib.util.spec_from_file_location(_module_name(where), path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return getattr(module, name)
