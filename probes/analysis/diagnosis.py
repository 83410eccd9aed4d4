"""Which changes of convention to try by rollouts, and which of them to suggest."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from probes.analysis.action_fit import Fit
from probes.policies.conversion import Conversion
from probes.stats.permutation import holm, is_within, sign_flip_test

FORMAT = 1
ALPHA = 0.05
_MOST_TRIED = 3
_CLEAR_GAIN = 0.9  # A change is tried if it leaves at most this share of the error.
# A later candidate ranks above an earlier one only if it scores higher by this share of the top
# score, for each place between them. Smaller gaps on so few episodes are mostly chance.
_OVERTAKING = 0.2


@dataclass(frozen=True)
class Trial:
    """A conversion's `scores`, task by task, and its error on the demos' frames."""

    conversion: Conversion
    error: float
    scores: Sequence[int]
    run: str | None

    @property
    def score(self) -> float:
        return float(np.mean(self.scores))


@dataclass(frozen=True)
class Suspect:
    """docs/reference.md explains the fields of this class and of `Diagnosis`."""

    settings: list[str]
    score: float
    demo_error: float
    p_adjusted: float
    confirmed: bool
    run: str | None


@dataclass(frozen=True)
class Diagnosis:
    benchmark: str
    top_score: int
    episodes: int
    frames: int
    score: float
    demo_error: float | None
    run: str | None
    suspects: list[Suspect]
    dismissed: list[Suspect]
    protocols: dict[str, list[str]]
    written: list[str]
    notes: list[str]
    format: int = FORMAT


def worth_trying(
    fits: Sequence[Fit], given: Fit, measure: Callable[[Conversion], Fit]
) -> list[Conversion]:
    """The likeliest conversions. `fits` has the best one for each way of giving the frames."""
    kept = given.conversion
    ordered = sorted(fits, key=lambda fit: fit.cost(kept))
    if ordered and np.isfinite(given.error):
        # A change of scale or chunk may only reflect the demos' speed, so also try without them.
        plainer = replace(ordered[0].conversion, scale=kept.scale, chunk=kept.chunk)
        ordered.insert(1, measure(plainer))
    if ordered and ordered[0].conversion.crop != kept.crop:
        # A crop moves the actions so little that the demos can favour it by chance.
        ordered.insert(0, measure(replace(ordered[0].conversion, crop=kept.crop)))
    likely = [fit.conversion for fit in ordered if fit.error < _CLEAR_GAIN * given.error]
    return [each for i, each in enumerate(likely) if each not in likely[:i]][:_MOST_TRIED]


def other_chunks(conversion: Conversion, length: int) -> list[Conversion]:
    """The demos cannot show how often a policy must look again. It gives `length` actions."""
    executed = min(conversion.chunk or length, length)
    chunks = [None] * (executed < length) + [n for n in (executed // 2, executed // 4) if n]
    return [replace(conversion, chunk=chunk) for chunk in chunks[:2]]


def rank_suspects(
    given: Trial,
    trials: Sequence[Trial],
    from_demos: Sequence[Conversion],
    tasks: int,
    top_score: int,
) -> tuple[list[Suspect], list[Suspect]]:
    """The suspects, likeliest first, and the other `trials`, which are in the order of trying.

    A suspect scores significantly higher, or else the demos pointed to it and it scores no lower.
    """
    strata = np.repeat(np.arange(tasks), len(given.scores) // tasks)
    gains = [np.subtract(trial.scores, given.scores) for trial in trials]
    p_values = holm([sign_flip_test(gain, strata).value for gain in gains])
    step = _OVERTAKING * top_score
    suspects: list[Suspect] = []
    dismissed: list[Suspect] = []
    for index in sorted(range(len(trials)), key=lambda i: step * i - trials[i].score):
        trial, p = trials[index], float(p_values[index])
        changes = trial.conversion.changes_from(given.conversion)
        confirmed = bool(is_within(p, ALPHA))
        suspect = Suspect(_overrides(changes), trial.score, trial.error, p, confirmed, trial.run)
        is_likely = trial.conversion in from_demos and trial.score >= given.score
        (suspects if confirmed or is_likely else dismissed).append(suspect)
    return sorted(suspects, key=lambda suspect: not suspect.confirmed), dismissed


def _overrides(changes: Mapping[str, Any]) -> list[str]:
    return [f"{key}={_as_typed(value)}" for key, value in changes.items()]


def _as_typed(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_as_typed, value))}]"
    if isinstance(value, float):
        return f"{value:g}"
    return value if isinstance(value, str) else json.dumps(value)
