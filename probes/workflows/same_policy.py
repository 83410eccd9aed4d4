"""Making sure that a run folder holds the episodes of one policy, as far as that can be checked."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from probes.envs import InputError
from probes.policies.base import Policy
from probes.policies.config import ForeignConfig
from probes.policies.foreign.classes import ClassPolicy, module_of
from probes.policies.identity import Identifier
from probes.policies.users_code import is_users
from probes.records.identity import Identity


class PolicyWatch:
    """Follows the `identity` of a user's policy. Make it before the policy is first called."""

    def __init__(self, policy: Policy | None, target: ForeignConfig | None, folder: Path) -> None:
        roots: dict[str, Any] = {}
        if target:
            roots = {"policy.arguments": target.arguments, "policy.target": module_of(target)}
        if isinstance(policy, ClassPolicy) or (policy and is_users(policy)):
            roots["self"] = policy.instance if isinstance(policy, ClassPolicy) else policy
        self.is_active = bool(roots)
        self._folder = folder
        self._identifier = Identifier(roots, folder)
        self.identity = self._identifier.identify()

    @contextmanager
    def opening(self) -> Iterator[None]:
        """What the policy loads in this block counts as a part of it."""
        before = self._identifier.identify().mutable
        yield
        after = self._identifier.identify(rehash=True)
        loaded = {
            name: hashed for name, hashed in after.mutable.items() if before.get(name) != hashed
        }
        self.identity = Identity(fixed=after.fixed, mutable=self.identity.mutable | loaded)

    def require_same(self, recorded: Identity | None) -> None:
        if recorded is None:
            return
        if changes := recorded.changes(self.identity):
            more = f", and {len(changes) - 3} more" * (len(changes) > 3)
            raise InputError(
                f"{self._folder} holds the episodes of another policy. These have changed: "
                f"{', '.join(changes[:3])}{more}. Choose another output folder."
            )
        self.identity = recorded.adding(self.identity)

    def forget_state(self) -> None:
        """Call it once the policy has acted."""
        self.identity = self.identity.without_state(self._identifier.identify())
