"""A sweep's runs as the state of a search for its best checkpoint."""

from collections.abc import Mapping, Sequence

import numpy as np

from probes.records.pairing import line_up
from probes.records.readers.run_folder import run_table
from probes.records.run import Run
from probes.records.tasks import match_tasks
from probes.stats.search import Search


def read_search(
    steps: Sequence[int], runs: Mapping[int, Run]
) -> tuple[Search, list[tuple[str, int]]]:
    """With a row for each of `steps`, and each column's task and episode. The last run is whole."""
    runs = dict(sorted(runs.items()))
    tables = [run_table(run) for run in runs.values()]
    lined_up, rows = line_up(tables), [steps.index(step) for step in runs]
    scores = np.zeros((len(steps), len(lined_up.task)), np.int64)
    played = np.zeros(scores.shape, bool)
    scores[rows], played[rows] = lined_up.scores, lined_up.done
    planned = runs[steps[-1]].record.plan.episodes
    keys = [(task, index) for task, indices in planned.items() for index in indices]
    columns = [keys[i] for i in np.argsort(match_tasks(tables[-1:])[1][0], kind="stable")]
    return Search(scores, played, lined_up.task, lined_up.layout, tables[0].top_score), columns
