"""Comparing a replayed episode with its recorded outcome."""

from dataclasses import dataclass
from typing import Literal

from probes.envs import WAYMARK_DIGITS, WAYMARK_STEPS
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

    @property
    def is_drift(self) -> bool:
        """The outcome holds, although the states are not the same to the last bit."""
        return self.cause == "state" and self.score == self.recorded_score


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
    elif (recorded.score, recorded.steps) != (replayed.score, replayed.steps):
        cause = "outcome"
    else:
        return None
    return Departure(*recorded.key, cause, step, recorded.score, replayed.score)


def _first_other_state(recorded: Outcome, replayed: Outcome) -> int | None:
    if recorded.state_hash != replayed.state_hash:
        return 0
    digits = zip(recorded.waymarks or "", replayed.waymarks or "", strict=False)
    for position, (old, new) in enumerate(digits):
        if old != new:
            return (position // WAYMARK_DIGITS + 1) * WAYMARK_STEPS
    return None if recorded.last_hash in (None, replayed.last_hash) else replayed.steps
