"""The tables and figures behind the scorecard."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from probes.analysis import claims, published
from probes.analysis.proximity import MEASURES, corrected_p
from probes.analysis.selection import select
from probes.audit.evidence import Evidence
from probes.audit.scorecard import Assessment
from probes.audit.seeds import KINDS, Seeds
from probes.envs import find_benchmark
from probes.records.results import SCRIPTED
from probes.records.summary import describe_overrides
from probes.report import figures
from probes.report.document import (
    CAVEAT,
    VERDICTS,
    Cell,
    Listing,
    Part,
    Plot,
    Section,
    as_figure,
    as_range,
    as_score,
)
from probes.stats.selection import FOLDS

_MOST_PLOTS = 12  # In one section.
_BASELINES = 400
_ROLES = {
    "probe": "Probe",
    "blind": "Probe with no image",
    "near": "Trained beside the test",
    "far": "Trained far from the test",
}
_SCALE = "Scores are in percent, or the mean where an episode can score above 1."


def scorecard_table(assessments: Sequence[Assessment]) -> Listing:
    cards = [assessment.scorecard for assessment in assessments]
    rows = [
        (
            card["benchmark"],
            row["title"],
            VERDICTS[row["verdict"]],
            " ".join([*row["findings"], *(f"Not tested: {text}" for text in row["untested"])]),
        )
        for card in cards
        for row in card["diagnostics"]
    ]
    rules = (f"{row['title']}: {row['rule']}" for card in cards for row in card["diagnostics"])
    notes = [*rules, *(note for card in cards for note in card["notes"])]
    headings = ["Benchmark", "Diagnostic", "Verdict", "Findings"]
    return Listing("scorecard", CAVEAT, headings, rows, list(dict.fromkeys(notes)))


def finding_sections(
    assessments: Sequence[Assessment], judges: Mapping[str, dict[str, Any]]
) -> list[Section]:
    evidence = [assessment.evidence for assessment in assessments]
    parts = {
        "Probes and published scores": _trainings(evidence),
        "Score against checkpoint": _checkpoints(evidence),
        "Significance": _significance(assessments),
        "Drops under altered tests": _drops(assessments),
        "Proximity": _proximity(evidence),
        "Judges": _judges(judges),
    }
    sections = (Section(title, _with_few_plots(list(own))) for title, own in parts.items())
    return [section for section in sections if section.parts]


def _with_few_plots(parts: list[Part]) -> list[Part]:
    extra = [part for part in parts if isinstance(part, Plot)][_MOST_PLOTS:]
    note = [f"{len(extra)} more figures are left out. Report on fewer results to see them."]
    return [part for part in parts if part not in extra] + note * bool(extra)


def _trainings(evidence: Sequence[Evidence]) -> Iterator[Part]:
    rows: list[Sequence[Cell]] = []
    notes, cited = [], False
    for own in (own for own in evidence if own.seeds):
        for group in own.seeds:
            policy = " ".join(filter(None, (_ROLES[group.role], group.settings)))
            seeds = f"{len(group.finished)} of {len(group.finished) + len(group.unfinished)}"
            rows.append((own.benchmark, policy, seeds, *(_spread(group, k) for k in KINDS)))
            notes += [f"Unfinished, and left out: {t.name}." for t in group.unfinished]
            if (run := group.finished and group.first.final.run) and run.record.overrides:
                changes = describe_overrides(run.record.overrides)
                notes.append(f"Not the official protocol on {own.benchmark}: {changes}")
            if group.first.demos.get("source") == SCRIPTED:
                notes.append(f"Ours on {own.benchmark} learned from scripted demos.")
            notes += group.first.final.table.notes if group.finished else ()
        theirs = list(_published(own.benchmark or ""))
        rows, cited = rows + theirs, cited or bool(theirs)
    if rows:
        caption = (
            "Best was picked on the episodes that score it, and is optimistic. Cross-fitted scores "
            "each fold of them with the checkpoint that is best on the others. Over several "
            f"training seeds: mean ± sd. {_SCALE}"
        )
        notes += [f"Published rows are from {published.SOURCE}."] * cited
        headings = ["Suite", "Policy", "Seeds", "Final", "Best", "Cross-fitted"]
        yield Listing("trainings", caption, headings, rows, list(dict.fromkeys(notes)))


def _spread(group: Seeds, kind: str) -> Cell:
    if (found := group.score(kind)) is None:
        return None
    mean, sd = (as_score(found[key], group.first.final.table.top_score) for key in ("mean", "sd"))
    return mean if sd is None else f"{mean} ± {sd}"


def _published(benchmark: str) -> Iterator[Sequence[Cell]]:
    def score(mean: float | None) -> Cell:
        return as_score(mean, find_benchmark(benchmark).protocol.top_score)

    if probe := published.PROBES.get(benchmark):
        scores = score(probe.final), score(probe.best)
        yield benchmark, f"Published: the paper's probe{probe.remark}", None, *scores, None
    if highest := published.HIGHEST.get(benchmark):
        name = f"Published: the highest by {published.LEADERBOARD_DATE}"
        yield benchmark, name, None, None, score(highest), None


def _checkpoints(evidence: Sequence[Evidence]) -> Iterator[Part]:
    for training in (training for own in evidence for training in own.trainings):
        crossed = training.is_finished and training.summary and training.summary.cross_fitted
        if crossed and len(training.checkpoints) > 1:
            found = select([run.table for run in training.checkpoints], FOLDS)
            caption = f"{training.name}: {_ROLES[training.role].lower()}, on {training.benchmark}."
            yield Plot("checkpoints", caption, partial(figures.plot_selection, selection=found))


def _significance(assessments: Sequence[Assessment]) -> Iterator[Part]:
    gains, rows = [gain for assessment in assessments for gain in assessment.gains], []
    for gain in gains:
        if found := gain.compared:
            top = found["top_score"]
            scores = (as_score(found[side]["score"], top) for side in ("baseline", "candidate"))
            gap = as_score(found["difference"], top), as_range(found["interval"], top)
            tests = (as_figure(found[f"p_{test}"]) for test in ("exact", "wald"))
            rows.append((gain.name, *scores, *gap, as_range(found["bounds"], top), *tests))
    if rows:
        headings = ["Comparison", "Baseline", "Candidate", "Gain", "95% interval"]
        headings += ["Bounds", "Exact p", "Wald p"]
        caption = (
            "One-sided tests, each uncorrected for the others. The bounds take every errored or "
            f"missing episode at its worst and at its best. {_SCALE}"
        )
        yield Listing("comparisons", caption, headings, rows)
    for gain in gains:
        if design := gain.design:
            caption = f"{gain.name}, among the gains that two scores alone can and cannot prove."
            yield Plot("significance", caption, partial(_draw_bands, design, gain.mark))


def _draw_bands(design: claims.Design, mark: tuple[float, float] | None, path: Path) -> None:
    baselines = np.unique(np.linspace(0, design.shape.top_total, _BASELINES).round()).astype(int)
    rows = [claims.cutoffs_at(design, baseline) for baseline in baselines.tolist()]
    figures.plot_cutoffs(path, design.describe(), rows, mark)


def _drops(assessments: Sequence[Assessment]) -> Iterator[Part]:
    for name, found in (item for assessment in assessments for item in assessment.drops.items()):
        top, policy = found["top_score"], found["policy"] or name
        subject = " on ".join(filter(None, (policy, found["benchmark"])))
        yield Plot("drops", f"What {subject} loses.", partial(figures.plot_drops, found=found))
        rows = [
            (
                row["condition"] + " (paired)" * row["paired"],
                " and ".join(map(str, row["episodes"])),
                *(as_score(row[key], top) for key in ("official", "altered", "drop")),
                *(as_range(row[key], top) for key in ("interval", "clustered_interval")),
                as_score(row["largest_drop"], top),
                as_figure(row["p_adjusted"]),
            )
            for row in found["conditions"]
        ]
        headings = ["Condition", "Episodes", "Official", "Altered", "Drop", "95% interval"]
        headings += ["By layout", "At most", "Corrected p"]
        caption = (
            f"Drops of {subject}. The intervals are uncorrected, and by the paper's method. At "
            f"most is the largest drop that they or a more cautious interval allow. {_SCALE}"
        )
        yield Listing("drops", caption, headings, rows, found["notes"])


def _proximity(evidence: Sequence[Evidence]) -> Iterator[Part]:
    for name, found in (item for own in evidence for item in own.proximity.items()):
        caption = f"{name}: how far each test start of {found['benchmark']} is from its nearest."
        yield Plot("proximity", caption, partial(figures.plot_proximity, found=found))
        rows = [
            (
                f"{measure} ({unit})",
                *(as_figure(own[key]) for key in ("distance", "independent", "ratio")),
                as_figure(corrected_p(own["p"])),
            )
            for measure, unit in MEASURES.items()
            if (own := found[measure])
        ]
        headings = ["Measure", "To a demo", "To an independent draw", "Ratio", "Corrected p"]
        caption = f"{name}: the mean distance to the nearest start."
        yield Listing("proximity", caption, headings, rows, found["notes"])


def _judges(judges: Mapping[str, dict[str, Any]]) -> Iterator[Part]:
    for name, found in judges.items():
        rows: list[Sequence[Cell]] = [
            (
                f"{judge['model']} ({judge['approach']})",
                *_accuracy(judge),
                *(as_score(judge[key]["rate"], 1) for key in ("false_success", "false_failure")),
                as_figure(judge["cost"]),
            )
            for judge in found["judges"]
        ]
        rows += [
            (f"{blind['model']} (blind)", *_accuracy(blind), None, None, None)
            for blind in found["baselines"]
        ]
        headings = ["Judge", "Items", "Accuracy", "95% interval", "False success", "False failure"]
        caption = f"Judges of {name}, in percent. An abstention counts as wrong."
        yield Listing("judges", caption, [*headings, "US dollars an item"], rows, found["notes"])
        if any(judge["cost"] is not None for judge in found["judges"]):
            draw = partial(figures.plot_judges, found=found)
            yield Plot("judges", f"Accuracy against cost on {name}.", draw)


def _accuracy(judge: Mapping[str, Any]) -> tuple[Cell, ...]:
    return judge["items"], as_score(judge["accuracy"], 1), as_range(judge["interval"], 1)
