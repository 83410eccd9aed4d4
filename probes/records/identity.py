"""What a run records of a user's policy, to tell whether a later one is the same."""

from typing import Self

from pydantic import BaseModel


class Identity(BaseModel):
    """Each map is from a part's name to its hash.

    Code and files of weights are `fixed`. Arrays and other files may be the policy's working state,
    so such a part is `mutable`, and loses its hash once it has been seen to change during a run.
    """

    fixed: dict[str, str] = {}
    mutable: dict[str, str | None] = {}

    def changes(self, later: Self) -> list[str]:
        """The parts whose hashes differ. An absent one is ignored, as it may not be loaded yet."""
        old, new = ({**each.fixed, **each.mutable} for each in (self, later))
        return [
            name for name, hashed in old.items() if hashed and new.get(name) not in (None, hashed)
        ]

    def awaits_loading(self, later: Self) -> bool:
        """Whether `later` lacks arrays or files that this has, which opening it may load."""
        return any(hashed and name not in later.mutable for name, hashed in self.mutable.items())

    def adding(self, later: Self) -> Self:
        """With the parts that only `later` has."""
        parts = {"fixed": later.fixed | self.fixed, "mutable": later.mutable | self.mutable}
        return self.model_copy(update=parts)

    def without_state(self, after_running: Self) -> Self:
        """Running has changed some mutable parts, or made them, and so they identify nothing."""
        now = after_running.mutable
        kept = {name: hashed for name, hashed in self.mutable.items() if now.get(name) == hashed}
        return self.model_copy(update={"mutable": dict.fromkeys(self.mutable | now) | kept})
