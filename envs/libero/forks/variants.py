"""What a fork's episode is made of, and the two ways to word it."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from ...protocol import Condition, Protocol
from ..protocols import protocols
from ..tasks import SUITES
from ..upstream import Blueprint

BASE = "base"


class Variant(NamedTuple):
    """One episode of a fork.

    `episode` is its number in upstream's loop, which decides where the fixtures stand, and `state`
    is the index of its init state. `sentence` is None if the task file has it. `name` tells apart
    variants that share a state.
    """

    blueprint: Blueprint
    episode: int
    state: int
    sentence: str | None
    name: str = ""
    noise: int = 0


def worded_protocols(
    benchmark: str, conditions: tuple[Condition, ...], episodes: int, flaw: str
) -> list[Protocol]:
    """OpenVLA's protocol, with the sentences that upstream delivers or with those that it means.

    `flaw` says what is wrong with upstream's. Every result quotes its protocol's `instructions`.
    """
    wordings = {"upstream": flaw, "intended": "each instruction is the one that was meant."}
    usual = protocols(benchmark, list(SUITES))[0]
    return [
        replace(
            usual,
            name=name,
            episodes=episodes,
            conditions=conditions,
            setup={**usual.setup, "instructions": instructions},
        )
        for name, instructions in wordings.items()
    ]
