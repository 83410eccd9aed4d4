"""Comparing a policy with a baseline in rounds of one episode for each task, as they finish."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from probes.analysis.matching import UNPAIR, Matched
from probes.records.run import Sequential
from probes.records.table import Table
from probes.stats import sequential
from probes.stats.arrays import Floats
from probes.stats.difference import Difference
from probes.stats.permutation import PValue, is_within

_TAIL = 0.025  # Of a 95% interval.


@dataclass(frozen=True)
class Stopping:
    """`alpha` is the level of `better` and of `worse`. `margin` is in points."""

    baseline: Table
    alpha: float
    margin: float | None
    margin_alpha: float


class InRounds(Matched):
    """The first `rounds` episodes of each task, with tests that allow for having stopped there.

    `ended` says that those are all that were planned.
    """

    def __init__(self, tables: Sequence[Table], rounds: int, ended: bool, advice: str) -> None:
        names = pa.array(map(str, range(rounds)), pa.string())
        firsts = [table.keep(np.asarray(pc.is_in(table.episode, names))) for table in tables]
        super().__init__(firsts, paired=True, advice=advice)
        self._rounds = rounds
        self.ended = ended

    def by_round(self, baseline: int, candidate: int) -> Floats:
        """(rounds, tasks) differences, as shares of the top score."""
        samples = self.samples()
        gains = (samples[candidate].scores - samples[baseline].scores) / self.top_score
        return gains.reshape(-1, self._rounds).T

    def difference(self, baseline: int, candidate: int) -> Difference:
        fixed = super().difference(baseline, candidate)
        at_the_end = fixed.p_exact.value if self.ended else None
        p = sequential.gain_p(self.by_round(baseline, candidate), at_the_end)
        low, high = sorted(
            sign * self.top_score * self.upper_bound(*sides, _TAIL)
            for sign, sides in ((-1, (candidate, baseline)), (1, (baseline, candidate)))
        )
        return replace(fixed, p_exact=PValue(p), interval=(low, high))

    def upper_bound(self, baseline: int, candidate: int, alpha: float) -> float:
        return sequential.largest_loss(self.by_round(candidate, baseline), alpha)


def match(tables: Sequence[Table], paired: bool, advice: str = UNPAIR) -> Matched:
    """In rounds if one side was played so, and the others have all those episodes."""
    stopped = next((table for table in tables if table.rounds), None)
    if paired and stopped and stopped.rounds:
        ended = stopped.rounds * len(stopped.tasks) == len(stopped.task)
        in_rounds = InRounds(tables, stopped.rounds, ended, advice)
        samples = in_rounds.samples()
        is_whole = len(samples[0].scores) == stopped.rounds * len(stopped.tasks)
        if is_whole and not (in_rounds.missing or in_rounds.is_partial or samples[0].repeats):
            return in_rounds
    return Matched(tables, paired, advice)


def finished_rounds(candidate: Table) -> int:
    """Quick episodes are mostly successes, so a round counts only with all that came before it."""
    whole = candidate.done.reshape(len(candidate.tasks), -1).all(axis=0)
    return int(whole.cumprod().sum())


def decide(candidate: Table, rule: Stopping) -> Sequential | None:
    """None while more rounds are needed. Later rounds never change a decision."""
    if not (rounds := finished_rounds(candidate)):
        return None
    tables, ended = [rule.baseline, candidate], bool(candidate.done.all())
    advice = "Give a baseline that was run on the same episodes."
    pairs = InRounds(tables, rounds, ended, advice)
    least, most = pairs.at_extreme(0), pairs.at_extreme(1)
    margin = None if rule.margin is None else rule.margin / 100
    decision, rounds = sequential.first_decision(
        least.by_round(0, 1), most.by_round(0, 1), rule.alpha, margin, rule.margin_alpha
    )
    if decision == "undecided" and not ended:
        return None
    if decision == "undecided" and is_within(least.difference(0, 1).p_exact.value, rule.alpha):
        decision = "better"
    elif decision == "undecided" and is_within(most.difference(1, 0).p_exact.value, rule.alpha):
        decision = "worse"
    gains = pairs.by_round(0, 1)[:rounds]
    return Sequential(
        decision=decision,
        episodes=gains.size,
        rounds=rounds,
        wins=int((gains > 0).sum()),
        losses=int((gains < 0).sum()),
        difference=round(float(gains.mean()) * candidate.top_score, 12),
        baseline=rule.baseline.policy or "the baseline",
        alpha=rule.alpha,
        margin=rule.margin,
    )
