"""A benchmark's conditions, each together with the function that draws its starts."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Concatenate, Generic, Literal, ParamSpec, TypeVar

from .episode import Episode
from .errors import InputError
from .protocol import Condition

Needs = ParamSpec("Needs")
Start = TypeVar("Start")


class ConditionTable(Generic[Needs, Start]):
    """The protocol lists `declared`, and the simulator's `reset` calls `draw`.

    A drawing function takes the episode and then `Needs`, such as a built scene, and returns the
    benchmark's own type of `Start`. The functions are kept here and not in `Condition`, because a
    protocol is written to run.json and hashed into cache keys.
    """

    def __init__(self) -> None:
        self.declared: tuple[Condition, ...] = ()
        self._functions: dict[str, Callable[Concatenate[Episode, Needs], Start]] = {}

    def add(
        self,
        name: str,
        description: str,
        *,
        paired: bool,
        overfitting: Literal["sample", "distribution"] | None,
        **details: Any,
    ) -> Callable[
        [Callable[Concatenate[Episode, Needs], Start]], Callable[Concatenate[Episode, Needs], Start]
    ]:
        """Declare a condition, as a decorator of its drawing function. See `Condition`'s fields."""
        condition = Condition(name, description, paired, overfitting=overfitting, **details)

        def register(
            function: Callable[Concatenate[Episode, Needs], Start],
        ) -> Callable[Concatenate[Episode, Needs], Start]:
            if name in self._functions:
                raise ValueError(f"The condition {name} is declared twice. Rename one of them.")
            self.declared += (condition,)
            self._functions[name] = function
            return function

        return register

    def draw(self, episode: Episode, *needs: Needs.args, **named: Needs.kwargs) -> Start:
        """The episode's start. A condition that was not declared is refused."""
        if episode.condition not in self._functions:
            kind = f"condition of {episode.benchmark}"
            raise InputError.unknown(kind, episode.condition, self._functions)
        return self._functions[episode.condition](episode, *needs, **named)
