"""What a method spent: steps, calls, decisions, each model's usage, and time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from probes.records.outcome import Outcome, Usage

MAX_COUNTERS = 200  # Per episode, over all its models.

_Amount = TypeVar("_Amount", bound=float)


@dataclass(frozen=True)
class Effort:
    """`usage` is summed over the `usage_episodes` that reported theirs."""

    steps: int
    policy_calls: int
    decisions: int | None
    usage: Usage | None
    usage_episodes: int


@dataclass(frozen=True)
class TimeSpent:
    """Seconds, summed over episodes. With several workers, the sum exceeds the run's wall time."""

    seconds: float
    reset: float
    physics: float
    rendering: float
    policy: float
    waiting: float
    mean_batch: float | None


def total(amounts: Iterable[_Amount | None]) -> _Amount | int | None:
    """The sum, or None if any amount is unknown."""
    parts = list(amounts)
    known = [part for part in parts if part is not None]
    return sum(known) if len(known) == len(parts) else None


def total_usage(reports: Sequence[Usage]) -> Usage:
    """Sum by model and counter. An omitted model was unused, but an omitted counter is unknown."""
    totals: Usage = {}
    for model in dict.fromkeys(model for report in reports for model in report):
        uses = [report[model] for report in reports if model in report]
        counters = dict.fromkeys(counter for use in uses for counter in use)
        totals[model] = {counter: total(use.get(counter) for use in uses) for counter in counters}
    return totals


def summarize_effort(outcomes: Sequence[Outcome]) -> Effort:
    usage = [outcome.usage for outcome in outcomes if outcome.usage is not None]
    return Effort(
        steps=sum(outcome.steps for outcome in outcomes),
        policy_calls=sum(outcome.policy_calls for outcome in outcomes),
        decisions=total(outcome.decisions for outcome in outcomes),
        usage=total_usage(usage) if usage else None,
        usage_episodes=len(usage),
    )


def summarize_time(outcomes: Sequence[Outcome]) -> TimeSpent | None:
    timed = [outcome for outcome in outcomes if outcome.spent]
    if not timed:
        return None
    reset, physics, rendering, policy, batches = (
        sum(getattr(outcome.spent, part) for outcome in timed)
        for part in ("reset", "physics", "rendering", "policy", "batches")
    )
    seconds = sum(outcome.seconds for outcome in timed)
    waiting = max(0.0, seconds - (reset + physics + rendering + policy))
    mean_batch = sum(outcome.policy_calls for outcome in timed) / batches if batches else None
    return TimeSpent(seconds, reset, physics, rendering, policy, waiting, mean_batch)
