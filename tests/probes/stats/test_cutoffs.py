import itertools
import math
from collections import defaultdict
from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from probes.stats.cutoffs import (
    Shape,
    exact_sufficient_gap,
    greatest_spread,
    necessary_gap,
    sufficient_gap,
)


@pytest.mark.parametrize(
    ("shape", "baseline", "gaps"),
    [
        ((10, 50, 1), 250, (3, 36, 37)),
        ((10, 50, 1), 450, (3, 16, 17)),
        ((10, 50, 1), 485, (3, 8, 9)),
        ((10, 50, 1), 495, (3, 5, 5)),
        ((10, 50, 1), 497, (3, 3, None)),
        ((10, 50, 1), 498, (None, None, None)),
        ((4, 24, 1), 48, (3, 15, 16)),
        ((4, 24, 1), 91, (3, 5, 5)),
        ((1, 1000, 5), 3242, (3, 212, None)),
        ((1, 1000, 5), 4800, (3, 67, None)),
        ((24, 50, 1), 600, (3, 57, 57)),
        ((50, 100, 1), 4500, (3, 51, 52)),
    ],
)
def test_the_known_cutoffs(cli, shape, baseline, gaps):
    tasks, trials, top = shape
    typed = baseline / tasks / trials * (100 if top == 1 else 1)
    flags = ["--tasks", tasks, "--trials", trials, "--max-score", top, "--baseline", f"{typed:.3f}"]
    result = cli("cutoff", *flags, "--json").json
    assert (
        tuple(result[f"{k}_count"] for k in ("necessary", "sufficient", "exact_sufficient")) == gaps
    )


def every_table(shape):
    """(tables, tasks, trials) scores."""
    cells = itertools.product(range(shape.top_score + 1), repeat=shape.episodes)
    return np.array(list(cells)).reshape(-1, shape.tasks, shape.trials)


def brute_force(totals, rejects, top_total):
    """Each baseline's necessary and sufficient gap, from every pair of tables' verdict."""
    for baseline in range(top_total + 1):
        gaps = range(1, top_total - baseline + 1)
        cells = {gap: rejects[np.ix_(totals == baseline, totals == baseline + gap)] for gap in gaps}
        yield (
            next((gap for gap in gaps if cells[gap].any()), None),
            next((gap for gap in gaps if all(cells[g].all() for g in gaps if g >= gap)), None),
        )


SMALL = [
    (1, 9, 1),
    (2, 4, 1),
    (3, 3, 1),
    (4, 2, 1),
    (2, 3, 2),
    (3, 2, 2),
    (2, 2, 3),
    (1, 4, 4),
    (2, 2, 4),
]


@pytest.mark.parametrize("alpha", [0.01, 0.05, 0.2])
@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize("shape", [Shape(*sizes) for sizes in SMALL], ids=str)
def test_the_wald_cutoffs_are_those_of_all_outcome_tables(shape, paired, alpha):
    tables = every_table(shape)
    totals = tables.sum(axis=(1, 2))

    def variance(values):
        return shape.trials * values.var(axis=-1, ddof=1).sum(axis=-1)

    single = variance(tables)
    variances = (
        variance(tables[None] - tables[:, None]) if paired else single[None] + single[:, None]
    )
    rejects = totals[None] - totals[:, None] > NormalDist().inv_cdf(1 - alpha) * np.sqrt(variances)
    assert list(brute_force(totals, rejects, shape.top_total)) == [
        (necessary_gap(shape, total, alpha, paired), sufficient_gap(shape, total, alpha, paired))
        for total in range(shape.top_total + 1)
    ]


@pytest.mark.parametrize("alpha", [0.01, 0.05, 0.125, 0.2])
def test_the_exact_cutoff_is_that_of_all_outcome_tables(alpha):
    shape = Shape(2, 5, 1)
    tables = every_table(shape).reshape(-1, 10)
    wins, losses = (1 - tables) @ tables.T, tables @ (1 - tables).T
    chances = binom.sf(np.arange(11)[:, None] - 1, np.arange(21), 0.5).round(12)
    result = brute_force(tables.sum(axis=1), chances[wins, wins + losses] <= alpha, 10)
    assert [gap for _, gap in result] == [exact_sufficient_gap(shape, a, alpha) for a in range(11)]


@given(st.integers(1, 7), st.integers(2, 5), st.integers(1, 4), st.data())
def test_the_greatest_spread_is_that_of_a_dynamic_program(tasks, trials, top, data):
    shape = Shape(tasks, trials, top)
    total = data.draw(st.integers(0, min(shape.top_total, 40)))
    most_lost = data.draw(st.integers(0, min((shape.top_total - total) // 2, 24)))
    one_task = defaultdict(int)
    for values in itertools.combinations_with_replacement(range(-top, top + 1), trials):
        key = (sum(v for v in values if v > 0), -sum(v for v in values if v < 0))
        one_task[key] = max(one_task[key], trials * sum(v * v for v in values) - sum(values) ** 2)
    best = np.full((total + most_lost + 1, most_lost + 1), -math.inf)
    best[0, 0] = 0
    for _ in range(tasks):
        before = best.copy()
        for (gained, lost), spread in one_task.items():
            part = best[gained:, lost:]
            np.maximum(part, before[: len(part), : part.shape[1]] + spread, out=part)
    assert greatest_spread(shape, total, most_lost) == best.diagonal(-total).max()
