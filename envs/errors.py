"""The errors that `envs` raises and `probes` handles."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


class InputError(Exception):
    """The user must change something. The message names the cause and the fix."""

    @classmethod
    def unknown(cls, kind: str, name: str, known: Iterable[str]) -> InputError:
        """Refuse a name that is not among the known ones, and suggest the nearest."""
        choices = list(known)
        nearest = difflib.get_close_matches(name, choices, n=1)
        hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
        return cls(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices) or 'none'}.")


class SetupError(InputError):
    """This machine lacks something that a benchmark needs: a package, a renderer or assets."""


class PhysicsError(Exception):
    """The physics failed under the policy's actions. The episode ends as a `sim_error`."""
