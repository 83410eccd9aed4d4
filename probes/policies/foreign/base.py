"""The base of server and class policies. Each answers a trial observation before any episode."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from probes.envs import InputError, Observation, Protocol, Task
from probes.policies.base import Policy, Reply
from probes.policies.config import ForeignConfig
from probes.policies.conversion import Converter
from probes.policies.foreign.conventions import Conventions
from probes.policies.replies import PolicyError, checked_info
from probes.system.errors import MachineryError, one_line


class ForeignPolicy(Policy):
    def __init__(self, config: ForeignConfig, stateful: bool) -> None:
        self._config = config
        self._stateful = stateful
        self._newly_instructed: set[str] = set()
        self.capacity = 1 if stateful else None

    def check(self, protocol: Protocol, tasks: Sequence[Task]) -> None:
        """Without this trial, a misspelt key would look like a policy that always fails."""
        self.conventions = Conventions(self._config, protocol)
        self.cameras = self.conventions.cameras
        with self._explaining_the_trial():
            trial = self.conventions.sample(tasks[0])
            self._trial_reply = self._answer_trial(trial, protocol, tasks)
            checked_info(self._trial_reply)

    def check_actions(self, converter: Converter) -> None:
        """Call it after `check`."""
        if self._trial_reply.give_up:
            return
        with self._explaining_the_trial():
            length = len(converter.actions(self._trial_reply.actions))
        if length < (wanted := converter.chunk or 1):
            raise InputError(
                f"policy.chunk is {wanted}, but the policy gives {length} actions at a time. "
                "Ask for that many or fewer."
            )

    def describe(self) -> dict[str, Any]:
        return {"stateful": self._stateful}

    def instruct(self, handle: str, instruction: str) -> None:
        self._newly_instructed.add(handle)

    def end(self, handle: str) -> None:
        self._newly_instructed.discard(handle)

    @contextmanager
    def _explaining_the_trial(self) -> Iterator[None]:
        try:
            yield
        except (InputError, MachineryError):
            raise
        except (Exception, SystemExit) as error:
            problem = str(error) if isinstance(error, PolicyError) else one_line(error)
            if isinstance(error, TimeoutError):
                problem = f"It took over policy.timeout, {self._config.timeout:g} s"
            raise InputError(
                f"The policy failed on a trial observation. {problem.removesuffix('.')}. "
                "Check policy.observation and policy.action against what it reads and returns."
            ) from error

    def _is_restart(self, handle: str) -> bool:
        """Whether this is the episode's first request since it got a new instruction."""
        is_new = handle in self._newly_instructed
        self._newly_instructed.discard(handle)
        return is_new

    @abstractmethod
    def _answer_trial(
        self, observation: Observation, protocol: Protocol, tasks: Sequence[Task]
    ) -> Reply:
        """Answer one observation as an episode of its own."""
