"""The interface of a judging model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from probes.data.frames import Frames
from probes.judges.prices import Price


@dataclass(frozen=True)
class Question:
    """Has either `frames` or a `video`. Nothing in it names the item or hints at its label."""

    text: str
    frames: Sequence[Frames] = ()
    video: Path | None = None


@dataclass(frozen=True)
class Answer:
    text: str
    input_tokens: int | None
    output_tokens: int | None
    refused: bool = False  # The provider says that the model declined to answer.
    cut_off: bool = False  # The reply ran out of tokens.


class CallError(Exception):
    """A call gave no answer. That says nothing about the model's judgement.

    If `transient`, a retry may work, perhaps after `wait` seconds. If `billed`, it may have cost
    money.
    """

    def __init__(
        self, message: str, *, transient: bool, billed: bool = False, wait: float | None = None
    ) -> None:
        super().__init__(message)
        self.transient, self.billed, self.wait = transient, billed, wait


class Model(ABC):
    max_tokens: int
    takes_video = False
    revision: str | None = None  # Of a model from the hub, once it is open.
    price: Price | None = None  # The list price, if it is known.

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """All that affects the verdicts, without secrets. It must match for a run to resume."""

    def open(self) -> None:
        """Get ready to answer, or raise `InputError`. Called only if there are items left."""

    @abstractmethod
    def answer(self, question: Question) -> Answer:
        """Raises `CallError`, or `InputError` if no call can work."""
