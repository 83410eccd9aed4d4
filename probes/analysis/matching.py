"""Several policies' results, matched by episode or by task so that they can be compared."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from probes.envs import InputError
from probes.records.pairing import LinedUp, UnpairedError, line_up, require_one_scale
from probes.records.table import TEST_SETTINGS, Mask, Table, encode, notes_of, number_layouts
from probes.records.tasks import match_tasks
from probes.stats.arrays import Integers
from probes.stats.difference import Difference, paired_difference, unpaired_difference
from probes.stats.drops import Sample, clustered_unpaired
from probes.stats.margins import Gap, Rate
from probes.stats.permutation import PValue
from probes.stats.seeds import OverSeeds, seeds_test
from probes.system.text import counted

UNPAIR = "To take them as independent samples, add --unpaired."


@dataclass(frozen=True)
class Side:
    """One policy's episodes. `used` marks those in the tests, `unsure` the errored and missing.

    `intended` marks those that would be used if none were missing.
    """

    task: Integers
    score: Integers
    used: Mask
    unsure: Mask
    errored: Mask
    intended: Mask
    seed: Integers

    def seed_means(self) -> list[float]:
        known = self.used & (self.seed >= 0)
        counts, totals = (np.bincount(self.seed[known], w) for w in (None, self.score[known]))
        return [float(total / count) for total, count in zip(totals, counts, strict=True) if count]

    def over_seeds(self) -> OverSeeds:
        """Seeds that tie may still vary by less than an episode, so their sd is half of one."""
        spread = OverSeeds.of(self.seed_means())
        if spread.sd or spread.seeds == 1:
            return spread
        return spread._replace(sd=0.5 * spread.seeds / int(self.used.sum()))


class Matched:
    """The episodes that all the results share if they are paired, and else the shared tasks."""

    def __init__(self, tables: Sequence[Table], paired: bool, advice: str = UNPAIR) -> None:
        """`advice` ends the error message if the episodes cannot be paired."""
        self.paired = paired
        self._tables = tables
        self.top_score = tables[0].top_score
        self._every: LinedUp | None = None
        self._shared: LinedUp | None = None
        if paired:
            self._pair(tables, advice)
        else:
            self._match(tables)
        self.notes = notes_of(tables)
        self.left_out = [
            count_once(table, int(table.done.sum() - side.used.sum()))
            for table, side in zip(tables, self.sides, strict=True)
        ]
        for table, left_out in zip(tables, self.left_out, strict=True):
            if left_out:
                lack = "no counterpart" if paired else "tasks that are not in all the results"
                self.notes.append(
                    f"{counted(left_out, 'episode')} of {table.source} had {lack}, and "
                    f"{'is' if left_out == 1 else 'are'} left out."
                )
        self.notes += self._note_repeats(tables)
        self.notes += [
            f"{table.source} is only a part of its run, so no difference from it can be shown."
            for table in tables
            if table.partial
        ]
        shares = self._counts / self._counts.sum(axis=1, keepdims=True)
        self.mixes_differ = not np.allclose(shares, shares[0])
        if self.mixes_differ:
            self.notes.append(
                "The results have different mixes of tasks. In a comparison, each task has the "
                "same weight on both sides, so the scores there are not the plain means."
            )

    @property
    def errors(self) -> int:
        return self._count([side.errored for side in self.sides])

    @property
    def missing(self) -> int:
        return self._count([side.unsure & ~side.errored for side in self.sides])

    @property
    def is_partial(self) -> bool:
        """Whether a file lacks episodes that it does not list. They could have any outcome."""
        return any(table.partial for table in self._tables)

    def bounds(self, index: int) -> tuple[float, float]:
        """One side's mean score with every errored or missing episode at 0, and at the top."""
        has_whole_plan = self.paired and not all(table.partial for table in self._tables)
        if self._tables[index].partial and not has_whole_plan:
            return 0.0, self.top_score
        side = self.sides[index]
        worst = float(side.score[~side.unsure].sum() / len(side.score))
        return worst, worst + self.top_score * float(side.unsure.mean())

    def seeds_test(self, baseline: int, candidate: int, margin: float = 0) -> float | None:
        """Welch's p for a gain of more than `margin`. None if both sides have one seed."""
        old, new = (self.sides[index].over_seeds() for index in (baseline, candidate))
        if old.seeds == new.seeds == 1:
            return None
        return seeds_test(old._replace(mean=old.mean + margin), new)

    def joint_p(self, baseline: int, candidate: int, gain: Difference) -> float:
        """The one-sided p of a gain that must pass the exact test, and any test over seeds."""
        return max(gain.p_exact.value, self.seeds_test(baseline, candidate) or 0)

    def at_extreme(self, favoured: int) -> Self:
        """A copy in which one side's unsure episodes score the top, and the others' score 0."""
        if not self.errors + self.missing:
            return self
        extreme = copy.copy(self)
        extreme.sides = [
            replace(
                side,
                score=np.where(side.unsure, self.top_score * (index == favoured), side.score),
                used=side.intended,
            )
            for index, side in enumerate(self.sides)
        ]
        if self._every is not None:
            scores = np.array([side.score for side in extreme.sides])
            extreme._shared = replace(
                self._every, scores=scores, done=self._every.intended
            ).shared()
        return extreme

    def gap(self, baseline: int, candidate: int) -> Gap:
        """The candidate's gain as a share of the top score, with each layout as one unit."""
        samples = self.samples()
        old, new = samples[baseline], samples[candidate]
        if not self.paired:
            return Gap(new.rate(self.top_score), old.rate(self.top_score))
        gains = np.bincount(old.layouts, old.weights * (new.scores - old.scores)) / self.top_score
        size = 1 / float(np.square(np.bincount(old.layouts, old.weights)).sum())
        wins, losses = (min(1.0, float((sign * gains).clip(0).sum())) for sign in (1, -1))
        return Gap(Rate(wins, size), Rate(losses, size), paired=True)

    def upper_bound(self, baseline: int, candidate: int, alpha: float) -> float:
        """Of the candidate's gain, as a share of the top score. It is one-sided."""
        return self.gap(baseline, candidate).upper(alpha)

    def difference(self, baseline: int, candidate: int) -> Difference:
        if (shared := self._shared) is not None:
            old, new = shared.scores[baseline], shared.scores[candidate]
            return paired_difference(old, new, shared.task, shared.layout, self.top_score)
        old_side, new_side = (
            (side.score[side.used], np.unique(side.task[side.used], return_inverse=True)[1])
            for side in (self.sides[baseline], self.sides[candidate])
        )
        difference = unpaired_difference(old_side, new_side, self.top_score)
        samples = self.samples()
        if not (samples[baseline].repeats or samples[candidate].repeats):
            return difference
        # Shuffling single episodes would take the repeats of a layout as independent.
        by_layout = clustered_unpaired(samples[candidate], samples[baseline], self.top_score)
        p = by_layout.p / 2 if difference.candidate > difference.baseline else 1 - by_layout.p / 2
        p_exact = max(difference.p_exact, PValue(p), key=lambda each: each.value)
        return replace(difference, by_layout=by_layout.interval, p_exact=p_exact)

    def samples(self) -> list[Sample]:
        """Each policy's used episodes, weighted so that a task counts equally for every policy."""
        if (shared := self._shared) is not None:
            weights = np.full(len(shared.layout), 1 / len(shared.layout))
            return [Sample(scores, weights, shared.layout) for scores in shared.scores]
        shares = self._counts.sum(axis=0) / self._counts.sum()
        samples = []
        for table, side, counts in zip(self._tables, self.sides, self._counts, strict=True):
            task = side.task[side.used]
            layouts = number_layouts(task, encode(table.layout)[0][side.used])
            samples.append(Sample(side.score[side.used], shares[task] / counts[task], layouts))
        return samples

    def _count(self, masks: Sequence[Mask]) -> int:
        """The intended episodes that each side's mask marks, over all sides."""
        return sum(
            count_once(table, int((mask & side.intended).sum()))
            for table, side, mask in zip(self._tables, self.sides, masks, strict=True)
        )

    @property
    def _counts(self) -> Integers:
        """(policies, tasks): how many episodes are used."""
        return np.array(
            [np.bincount(s.task[s.used], minlength=len(self.tasks)) for s in self.sides]
        )

    def _pair(self, tables: Sequence[Table], advice: str) -> None:
        try:
            self._every = every = line_up(tables)
            self._shared = every.shared()
        except UnpairedError as error:
            raise InputError(f"{error} {advice}") from error
        self.tasks, used = every.tasks, np.asarray(every.done.all(axis=0))
        intended = np.asarray(every.intended.all(axis=0))
        rows = zip(every.scores, every.done, every.errored, every.seeds, strict=True)
        self.sides = [
            Side(every.task, score, used, errored | ~done, errored, intended, seed)
            for score, done, errored, seed in rows
        ]

    def _match(self, tables: Sequence[Table]) -> None:
        require_one_scale(tables)
        self.tasks, codes = match_tasks(tables)
        done = [table.done for table in tables]
        counts = [
            np.bincount(task, finished, len(self.tasks))
            for task, finished in zip(codes, done, strict=True)
        ]
        if not (everywhere := np.all(counts, axis=0)).any():
            raise InputError("No task has an outcome in all of the results. Let the runs finish.")
        # A task that one run has not begun is missing from it, and may yet have any outcome.
        planned = np.all([np.bincount(task, minlength=len(self.tasks)) for task in codes], axis=0)
        self.sides = [
            Side(
                task,
                table.score,
                finished & everywhere[task],
                table.errored | ~finished,
                table.errored,
                planned[task],
                table.seed_numbers,
            )
            for table, task, finished in zip(tables, codes, done, strict=True)
        ]

    def _note_repeats(self, tables: Sequence[Table]) -> list[str]:
        if (shared := self._shared) is not None:
            layouts = shared.layout.max() + 1
            episodes = max(count_once(table, len(shared.layout)) for table in tables)
            note = (
                f"The {episodes} episodes repeat {counted(layouts, 'layout')}. The exact test and "
                "the interval take each layout as one unit; the paper's Wald test does not."
            )
            return [note] if layouts < episodes else []
        return [
            f"{table.source} repeats layouts. The test and the interval take each layout as one "
            "unit; the paper's Wald test does not."
            for table in tables
            if table.repeats_layouts
        ]


def count_once(table: Table, rows: int) -> int:
    """The episodes behind this many rows of a table that may hold copies of them."""
    return math.ceil(rows / table.copies)


def differing_settings(tables: Sequence[Table]) -> dict[str, list[str | None]]:
    """The settings in which the tables are known to differ, with each table's value."""
    known = [
        {
            "benchmark": table.benchmark,
            "suite": ", ".join(sorted({task.suite or "" for task in table.tasks})) or None,
            "condition": table.condition,
            **table.settings,
        }
        for table in tables
    ]
    names = dict.fromkeys(name for settings in known for name in settings)
    values = {name: [settings.get(name) for settings in known] for name in names}
    return {name: column for name, column in values.items() if len(set(column) - {None}) > 1}


def conflicting_settings(baseline: Table, candidate: Table, has_own_horizon: bool) -> list[str]:
    """The `TEST_SETTINGS` in which the two are known to differ.

    A table lists the horizons of all its tasks. So a baseline with more suites does not conflict,
    unless the candidate was given a horizon of its own, which may be another suite's.
    """
    differing = differing_settings([baseline, candidate])
    if "horizon" in differing and not has_own_horizon:
        theirs, ours = (set(str(listed).split(", ")) for listed in differing["horizon"])
        if ours < theirs and len(candidate.tasks) < len(baseline.tasks):
            del differing["horizon"]
    return [name for name in TEST_SETTINGS if name in differing]


def setting_notes(tables: Sequence[Table]) -> list[str]:
    return [
        f"The results differ in {name}: {' and '.join(filter(None, dict.fromkeys(values)))}."
        for name, values in differing_settings(tables).items()
    ]
