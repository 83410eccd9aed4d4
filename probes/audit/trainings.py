"""The report's sections on trainings: scores beside the published ones, and by checkpoint."""

from collections.abc import Iterator, Sequence
from functools import partial

from probes.analysis import published
from probes.analysis.selection import select
from probes.audit.evidence import Evidence
from probes.audit.seeds import KINDS, Seeds
from probes.envs import find_benchmark
from probes.records.departures import describe_overrides
from probes.records.results import SCRIPTED
from probes.report.document import SCALE, Cell, Listing, Part, Plot, Section, as_score
from probes.report.selection import plot_selection
from probes.stats.selection import FOLDS

_ROLES = {
    "probe": "Probe",
    "blind": "Probe with no image",
    "no_task": "Probe that is not told the task",
    "language": "Control that reads language",
    "near": "Trained beside the test",
    "far": "Trained far from the test",
}
_CAPTION = (
    "Best was picked on the episodes that score it, and is optimistic. Cross-fitted scores each "
    "fold of them with the checkpoint that is best on the others. Over several training seeds: "
    f"mean ± sd. {SCALE}"
)


def training_sections(evidence: Evidence) -> list[Section]:
    return [
        Section("Probes and published scores", [_table(evidence)] if evidence.seeds else []),
        Section("Score against checkpoint", list(_checkpoint_plots(evidence))),
    ]


def _table(evidence: Evidence) -> Listing:
    benchmark, notes = evidence.benchmark, []
    rows: list[Sequence[Cell]] = []
    for seeds in evidence.seeds:
        policy = " ".join(filter(None, (_ROLES[seeds.role], seeds.settings)))
        count = f"{len(seeds.finished)} of {len(seeds.finished) + len(seeds.unfinished)}"
        rows.append((benchmark, policy, count, *(_spread(seeds, kind) for kind in KINDS)))
        notes += [f"Unfinished, and left out: {training.name}." for training in seeds.unfinished]
        if (run := seeds.finished and seeds.first.final.run) and run.record.overrides:
            changes = describe_overrides(run.record.overrides)
            notes.append(f"Not the official protocol on {benchmark}: {changes}")
        if seeds.first.demos.get("source") == SCRIPTED:
            notes.append(f"Our policies on {benchmark} learned from scripted demos.")
        notes += seeds.first.final.table.notes if seeds.finished else ()
    if published_rows := list(_published(benchmark or "")):
        notes.append(f"Published rows are from {published.SOURCE}.")
    headings = ["Suite", "Policy", "Seeds", "Final", "Best", "Cross-fitted"]
    return Listing("trainings", _CAPTION, headings, rows + published_rows, [*dict.fromkeys(notes)])


def _spread(seeds: Seeds, kind: str) -> Cell:
    if (spread := seeds.score(kind)) is None:
        return None
    top = seeds.first.final.table.top_score
    mean = as_score(spread.mean, top)
    return mean if spread.sd is None else f"{mean} ± {as_score(spread.sd, top)}"


def _published(benchmark: str) -> Iterator[Sequence[Cell]]:
    def score(mean: float | None) -> Cell:
        return as_score(mean, find_benchmark(benchmark).protocol.top_score)

    if probe := published.PROBES.get(benchmark):
        scores = score(probe.final), score(probe.best)
        yield benchmark, f"Published: the paper's probe{probe.remark}", None, *scores, None
    if highest := published.HIGHEST.get(benchmark):
        name = f"Published: the highest by {published.LEADERBOARD_DATE}"
        yield benchmark, name, None, None, score(highest), None


def _checkpoint_plots(evidence: Evidence) -> Iterator[Part]:
    for training in evidence.trainings:
        cross_fitted = training.is_finished and training.summary and training.summary.cross_fitted
        is_whole = training.summary and not training.summary.searched
        if cross_fitted and is_whole and len(training.checkpoints) > 1:
            selection = select([run.table for run in training.checkpoints], FOLDS)
            caption = f"{training.name}: {_ROLES[training.role].lower()}, on {training.benchmark}."
            yield Plot(
                "checkpoints", caption, partial(plot_selection, selection), [training.final.name]
            )
