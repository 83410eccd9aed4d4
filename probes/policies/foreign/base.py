"""What a server and a class share: declared conventions, and a trial before any episode."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from probes.envs import InputError, Observation, Protocol, Task
from probes.policies.base import Policy, Reply
from probes.policies.config import ForeignConfig
from probes.policies.foreign.conventions import Conventions
from probes.policies.replies import PolicyError, checked_report
from probes.system.errors import MachineryError, one_line


class ForeignPolicy(Policy):
    def __init__(self, config: ForeignConfig, stateful: bool) -> None:
        self._config = config
        self._stateful = stateful
        self._restarted: set[str] = set()
        self.capacity = 1 if stateful else None

    def check(self, protocol: Protocol, tasks: Sequence[Task]) -> None:
        """A misspelt key would otherwise score as a policy that fails every episode."""
        self._conventions = Conventions(self._config, protocol)
        self.cameras = self._conventions.cameras
        try:
            reply = self._try(self._conventions.sample(tasks[0]), protocol, tasks)
            checked_report(reply)
        except (InputError, MachineryError):
            raise
        except (Exception, SystemExit) as error:
            said = str(error) if isinstance(error, PolicyError) else one_line(error)
            if isinstance(error, TimeoutError):
                said = f"It took over policy.timeout, {self._config.timeout:g} s"
            raise InputError(
                f"The policy failed on a trial observation. {said.removesuffix('.')}. "
                "Check policy.observation and policy.action against what it reads and gives."
            ) from error
        wanted = self._config.chunk or 1
        if not reply.give_up and (given := len(np.asarray(reply.actions))) < wanted:
            raise InputError(
                f"policy.chunk is {wanted}, but the policy gives {given} actions at a time. "
                "Ask for that many or fewer."
            )

    def describe(self) -> dict[str, Any]:
        config = self._config
        # With no chunk declared, a comparison shows the longest that was executed.
        chunk = {"chunk": config.chunk} if config.chunk else {}
        return {"stateful": self._stateful, **chunk, **config.conventions()}

    def instruct(self, handle: str, instruction: str) -> None:
        self._restarted.add(handle)

    def end(self, handle: str) -> None:
        self._restarted.discard(handle)

    def _is_restart(self, handle: str) -> bool:
        """True once for each instruction."""
        restarted = handle in self._restarted
        self._restarted.discard(handle)
        return restarted

    @abstractmethod
    def _try(self, observation: Observation, protocol: Protocol, tasks: Sequence[Task]) -> Reply:
        """Answer one observation as an episode of its own."""
