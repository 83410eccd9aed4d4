"""The interface of a judging model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from probes.data.readers.base import Frames
from probes.judges.prices import Price


@dataclass(frozen=True)
class Question:
    """It has either `frames` or a `video`. Nothing in it names the item, or hints at its label."""

    text: str
    frames: Sequence[Frames] = ()
    video: Path | None = None


@dataclass(frozen=True)
class Answer:
    """`refused`: the provider says that the model declined. `cut_off`: it ran out of tokens."""

    text: str
    input_tokens: int | None
    output_tokens: int | None
    refused: bool = False
    cut_off: bool = False


class CallError(Exception):
    """A call gave no answer, which says nothing of the model's judgement.

    `passing`: another try may work, perhaps after `wait` seconds. `billed`: it may have been.
    """

    def __init__(
        self, message: str, *, passing: bool, billed: bool = False, wait: float | None = None
    ) -> None:
        super().__init__(message)
        self.passing, self.billed, self.wait = passing, billed, wait


class Model(ABC):
    max_tokens: int
    takes_video = False
    price: Price | None = None
    """Its list price, if that is known."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """All that decides the verdicts, and no secret. A judging resumes only on a match."""

    def open(self) -> None:
        """Get ready to answer, or raise `InputError`. Called only if there are items left."""

    @abstractmethod
    def answer(self, question: Question) -> Answer:
        """Raises `CallError`, or `InputError` if no call can work."""
