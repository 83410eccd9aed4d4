"""A training's final, best and cross-fitted scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from probes.analysis.matching import setting_notes
from probes.envs import InputError
from probes.records import sweep as sweep_files
from probes.records.pairing import UnpairedError, line_up
from probes.records.readers import Source, our_folder, read_policies
from probes.records.readers.columns import ReadOptions
from probes.records.readers.run_folder import run_table
from probes.records.table import Table, notes_of
from probes.stats.scores import Scored, interval_by_layout, scored_by_layout
from probes.stats.selection import cross_fit, last_best


@dataclass(frozen=True)
class ScoredCheckpoint(Scored):
    source: str
    step: int | None
    errors: int


@dataclass(frozen=True)
class CrossFit:
    """`picks` has, for each fold, the position of the checkpoint that scores it."""

    score: float
    picks: list[int]
    interval: tuple[float, float]


@dataclass(frozen=True)
class Selection:
    top_score: int
    final: ScoredCheckpoint
    best: ScoredCheckpoint
    cross_fitted: CrossFit
    checkpoints: list[ScoredCheckpoint]
    notes: list[str]


def read_checkpoints(paths: Sequence[Source], options: ReadOptions) -> list[Table]:
    """The runs of one training folder, or else the results in `paths`, in the order given."""
    folders = [our_folder(path, options) for path in paths if isinstance(path, Path)]
    sweeps = [folder for folder in folders if folder and (folder / sweep_files.MANIFEST).exists()]
    if not sweeps:
        tables = read_policies(paths, options)
        # Within one file, rows are often sorted as text: 1000, 10000, 2000.
        is_one_file = len(paths) == 1 or all(table.part for table in tables)
        stepped = is_one_file and all(table.step is not None for table in tables)
        return sorted(tables, key=lambda table: table.step or 0) if stepped else tables
    if len(paths) > 1:
        raise InputError(f"{sweeps[0]} holds a whole training. Give it alone, or give run folders.")
    record = sweep_files.read_sweep(sweeps[0])
    runs = sweep_files.read_runs(sweeps[0], record)
    steps = sweep_files.expected_steps(sweeps[0], record)
    if record.final_step not in steps:
        raise InputError(
            f"{sweeps[0]} lacks its training's last step, {record.final_step}. Finish the training "
            "and evaluate it again, or give the run folders in its runs/."
        )
    if record.search and not all(s in runs and run_table(runs[s]).is_complete for s in steps):
        raise InputError(
            f"{sweeps[0]} was searched, so most checkpoints have no score. `manipaudit summary` "
            "has its best and cross-fitted scores. Or give its command again without search=true."
        )
    if lacking := steps - runs.keys():
        raise InputError(
            f"Step {min(lacking)} of {sweeps[0]} has not been evaluated. Give its command again."
        )
    return [run_table(run) for run in runs.values()]


def select(tables: Sequence[Table], folds: int) -> Selection:
    steps = [table.step for table in tables]
    numbered = [step for step in steps if step is not None]
    if len(numbered) == len(steps) and numbered != sorted(set(numbered)):
        raise InputError(
            f"The checkpoints are not in training order: their steps are {numbered!s:.200}. "
            "Give each once, earliest first."
        )
    advice = "Evaluate every checkpoint on the same episodes."
    try:
        lined_up = line_up(tables)
    except UnpairedError as error:
        raise InputError(f"{error} {advice}") from error
    for table, done in zip(tables, lined_up.done, strict=True):
        if not done.all():
            raise InputError(
                f"{table.source} has no outcome for {(~done).sum()} of the {len(done)} episodes. "
                f"{advice}"
            )
    if lined_up.layout.max() == 0:
        raise InputError("Cross-fitting needs two different starts. Evaluate more episodes.")
    totals, layouts, top = lined_up.scores.sum(axis=1), lined_up.layout, tables[0].top_score
    checkpoints = [
        ScoredCheckpoint(
            **vars(scored_by_layout(scores, layouts, top)),
            source=table.source,
            step=table.step,
            errors=int(errored.sum()),
        )
        for table, scores, errored in zip(tables, lined_up.scores, lined_up.errored, strict=True)
    ]
    held_out, picks = cross_fit(lined_up.scores, layouts, folds)
    return Selection(
        top_score=top,
        final=checkpoints[-1],
        best=checkpoints[last_best(totals)],
        cross_fitted=CrossFit(
            float(held_out.mean()), picks, interval_by_layout(held_out, layouts, top)
        ),
        checkpoints=checkpoints,
        notes=[*notes_of(tables), *setting_notes(tables)],
    )
