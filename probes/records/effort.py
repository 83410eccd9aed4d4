"""What a method spent: steps, calls, decisions, each model's usage, and time."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from probes.records.outcome import Outcome, Usage

MAX_COUNTERS = 200  # Of one episode, over all its models.

_PARTS = ("reset", "physics", "rendering", "policy")

_Amount = TypeVar("_Amount", bound=float)


def total(amounts: Iterable[_Amount | None]) -> _Amount | int | None:
    """A total with any unknown part is unknown."""
    parts = list(amounts)
    known = [part for part in parts if part is not None]
    return sum(known) if len(known) == len(parts) else None


def total_usage(reports: Sequence[Usage]) -> Usage:
    """A report that leaves a model out did not use it. One that leaves a counter out hides it."""
    totals: Usage = {}
    for model in dict.fromkeys(model for report in reports for model in report):
        uses = [report[model] for report in reports if model in report]
        counters = dict.fromkeys(counter for use in uses for counter in use)
        totals[model] = {counter: total(use.get(counter) for use in uses) for counter in counters}
    return totals


def summarize_effort(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """`usage` is that of the `usage_episodes` which know theirs."""
    usage = [outcome.usage for outcome in outcomes if outcome.usage is not None]
    return {
        "steps": sum(outcome.steps for outcome in outcomes),
        "policy_calls": sum(outcome.policy_calls for outcome in outcomes),
        "decisions": total(outcome.decisions for outcome in outcomes),
        "usage": total_usage(usage) if usage else None,
        "usage_episodes": len(usage),
    }


def summarize_time(outcomes: Sequence[Outcome]) -> dict[str, Any] | None:
    """Seconds, summed over episodes: with several workers, they come to more than the run took."""
    timed = [(outcome, outcome.spent) for outcome in outcomes if outcome.spent]
    if not timed:
        return None
    whole = sum(outcome.seconds for outcome, _ in timed)
    parts = {part: sum(getattr(spent, part) for _, spent in timed) for part in _PARTS}
    batches = sum(spent.batches for _, spent in timed)
    return {
        "seconds": whole,
        **parts,
        "waiting": max(0.0, whole - sum(parts.values())),
        "mean_batch": sum(o.policy_calls for o, _ in timed) / batches if batches else None,
    }
