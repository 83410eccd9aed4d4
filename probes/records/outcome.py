"""The rows of a run folder's two journals, episodes.jsonl and faults.jsonl."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt

Status = Literal["ok", "policy_error", "timeout", "sim_error"]
Usage = dict[str, dict[str, int | float | None]]


class EpisodeRow(BaseModel):
    """Identifies an episode of a plan. `episode` is its index within `task`."""

    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False)

    task: str
    episode: NonNegativeInt
    condition: str

    @property
    def key(self) -> tuple[str, int]:
        return self.task, self.episode


class Spent(BaseModel):
    """Where an episode's seconds went. A policy call shared by n episodes adds 1/n to `batches`."""

    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False)

    reset: NonNegativeFloat
    physics: NonNegativeFloat
    rendering: NonNegativeFloat
    policy: NonNegativeFloat
    batches: NonNegativeFloat


class Outcome(EpisodeRow):
    """How an episode ended. It is final, and counts towards the score whatever its status.

    `instruction` is the first that the policy was given. `peak_score` is the highest score of any
    step. `chunk` is the most steps that were executed on one reply. `decisions` and `usage` sum
    what the policy reported, the latter by model and then by counter. `replay` checks the hashes,
    of which early runs have only `start_hash` and `state_hash`. Under a swapped instruction,
    `followed` says whether the episode ended at the goal that was asked for. `cost` is the
    safety cost, if the benchmark has one.
    """

    instruction: str | None = None
    score: NonNegativeInt
    peak_score: NonNegativeInt
    status: Status
    steps: NonNegativeInt
    policy_calls: NonNegativeInt
    decisions: NonNegativeInt | None = None
    start_hash: str
    state_hash: str
    step_hashes: str | None = None
    last_hash: str | None = None
    actions_hash: str | None = None
    chunk: NonNegativeInt
    steps_out_of_range: NonNegativeInt | None = Field(
        default=None, exclude_if=lambda count: not count
    )
    followed: bool | None = Field(default=None, exclude_if=lambda followed: followed is None)
    cost: NonNegativeFloat | None = Field(default=None, exclude_if=lambda cost: cost is None)
    gave_up: bool
    usage: Usage | None
    error: str | None
    seconds: float
    spent: Spent | None = None


class Fault(EpisodeRow):
    """An attempt that a worker, connection or disk spoiled. It says nothing about the policy."""

    time: str
    message: str
