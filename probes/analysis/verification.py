"""Comparing a replayed episode with its recorded outcome."""

from dataclasses import dataclass
from typing import Literal

from probes.envs import HASH_DIGITS, HASH_STRIDE
from probes.records.actions import Actions
from probes.records.outcome import Outcome
from probes.records.trace import hash_array

# `actions`: they are not those that the outcome was recorded with. `start`: other values were
# drawn. `state`: the physics went another way. `outcome`: the states are equal, and the score is
# not what was recorded.
Cause = Literal["actions", "start", "state", "outcome"]


@dataclass(frozen=True)
class Departure:
    """`step` is the first at which a state was seen to differ, if one was."""

    task: str
    episode: int
    cause: Cause
    step: int | None
    recorded_score: int
    score: int
    holds: bool  # The outcome is reproduced, although the states differ in their last bits.


def find_departure(recorded: Outcome, actions: Actions, replayed: Outcome) -> Departure | None:
    """`replayed` is the outcome of executing `actions`, which were stored for `recorded`."""
    step = _first_other_state(recorded, replayed)
    cause: Cause
    if len(actions) != recorded.steps or recorded.actions_hash not in (None, hash_array(actions)):
        cause = "actions"
    elif recorded.start_hash != replayed.start_hash:
        cause = "start"
    elif step is not None:
        cause = "state"
    elif _result(recorded) != _result(replayed):
        cause = "outcome"
    else:
        return None
    holds = cause == "state" and _result(recorded)[:3] == _result(replayed)[:3]
    return Departure(*recorded.key, cause, step, recorded.score, replayed.score, holds)


def _result(outcome: Outcome) -> tuple[int, int, bool | None, int, float | None]:
    return outcome.score, outcome.peak_score, outcome.followed, outcome.steps, outcome.cost


def _first_other_state(recorded: Outcome, replayed: Outcome) -> int | None:
    if recorded.state_hash != replayed.state_hash:
        return 0
    digits = zip(recorded.step_hashes or "", replayed.step_hashes or "", strict=False)
    for position, (old, new) in enumerate(digits):
        if old != new:
            return (position // HASH_DIGITS + 1) * HASH_STRIDE
    return None if recorded.last_hash in (None, replayed.last_hash) else replayed.steps
