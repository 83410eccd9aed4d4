"""From results of any kind to the HTML page, a paper's tables and figures, and wandb."""

import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from probes.audit.diagnostic import load_diagnostics
from probes.audit.evidence import Evidence
from probes.audit.gathering import Gathered, Sources, gather
from probes.audit.reproducing import reproducing_section
from probes.audit.scorecard import Assessment, assess
from probes.audit.seeds import SeedsSummary
from probes.audit.trainings import training_sections
from probes.envs import InputError
from probes.judges.scoring import score_judges
from probes.records.results import Results
from probes.report.accounts import problem_section, provenance_section, score_tables
from probes.report.document import Listing, Part, Plot, Section, as_notes
from probes.report.judges import judge_parts
from probes.report.page import write_page
from probes.report.paper import files_named, paper_files
from probes.report.scorecard import Scorecard, scorecard_lines, scorecard_table
from probes.training.config import LoggerConfig
from probes.training.tracking import tracking

_MAX_PLOTS = 12  # In one section.
_JOINED = ("trainings", "comparisons")  # Their rows name their source, so one table holds all.
_OUTPUTS = (
    *("scorecard", "trainings", "checkpoints", "scores", "errors", "provenance"),
    *("judges", "judge_errors", "recipes", "groups", "costs"),
)


@dataclass(frozen=True)
class Report:
    scorecards: list[Scorecard]
    trainings: list[SeedsSummary]
    notes: list[str]
    written: list[str]


def write_report(
    sources: Sources, page: Path, paper: Path | None = None, logger: LoggerConfig | None = None
) -> Report:
    """Every number is recomputed from the episodes, except the distances of `proximity`."""
    gathered = gather(sources)
    assessments = [assess(evidence) for evidence in gathered.evidence]
    scorecards = [assessment.scorecard for assessment in assessments]
    shown = [results for evidence in gathered.evidence for results in _shown(evidence)]
    sections = _numbered(_joined(_sections(gathered, assessments, shown), scorecards))
    parts = [part for section in sections for part in section.parts if not isinstance(part, str)]
    parts = [scorecard_table(scorecards), *parts] if scorecards else parts
    files = paper_files(paper, parts) if paper else {}
    _protect_inputs(sources, [page, *files])

    notes = write_page(page, scorecards, sections, shown)
    for write in files.values():
        write()
    if paper and (stale := [path.name for path in earlier_files(paper) if path not in files]):
        notes.append(f"These files in {paper} are from an earlier report: {', '.join(stale)}.")
    if logger and logger.mode != "disabled":
        _log(logger, [part for part in parts if isinstance(part, Listing)], [page, *files])
    trainings = [seeds.summarize() for evidence in gathered.evidence for seeds in evidence.seeds]
    return Report(scorecards, trainings, notes, [str(path) for path in (page, *files)])


def report_lines(cards: Sequence[Scorecard], notes: list[str], written: list[str]) -> list[str]:
    page, *others = written
    wrote = f"Wrote {page}" + f", and {len(others)} tables and figures for a paper" * bool(others)
    return [*(line for card in cards for line in scorecard_lines(card)), *as_notes(notes), wrote]


def earlier_files(paper: Path) -> list[Path]:
    """The tables and figures in the folder that a report may have written."""
    outputs = (name for diagnostic in load_diagnostics().values() for name in diagnostic.outputs)
    return files_named(paper, [*_OUTPUTS, *outputs])


def _shown(evidence: Evidence) -> list[Results]:
    """The results that get a grid of episodes: the audited ones first, and the expert last."""
    finals = [training.final for training in evidence.trainings if training.checkpoints]
    results = [*evidence.results, *finals, *filter(None, [evidence.baseline])]
    audited = {each.name for each in evidence.audited}
    return sorted(results, key=lambda r: (r.name not in audited, r.is_expert, not r.is_official))


def _sections(
    gathered: Gathered, assessments: Sequence[Assessment], shown: Sequence[Results]
) -> Iterable[Section]:
    for evidence, assessment in zip(gathered.evidence, assessments, strict=True):
        yield from assessment.sections
        yield from training_sections(evidence)
    for name, panel in gathered.judges.items():
        yield Section("Judges", judge_parts(name, score_judges(panel, panel.prices, None)))
    if shown:
        yield Section("Episodes", [*score_tables(shown)])
    if played := [results for evidence in gathered.evidence for results in evidence.all_played]:
        yield problem_section(played)
    if shown:
        yield reproducing_section(gathered.evidence, shown)
        yield provenance_section(shown)


def _joined(sections: Iterable[Section], cards: Sequence[Scorecard]) -> list[Section]:
    """Join the sections that share a title, as those of several benchmarks do."""
    parts: dict[str, list[Part]] = defaultdict(list)
    for section in sections:
        parts[section.title] += section.parts
    answered = {row.title for card in cards for row in card.diagnostics}
    kept = [title for title in parts if parts[title] or title in answered]
    return [Section(title, _limit_plots(_join_tables(parts[title]))) for title in kept]


def _join_tables(parts: Sequence[Part]) -> list[Part]:
    joined: dict[object, Part] = {}
    for position, part in enumerate(parts):
        key = part.caption if isinstance(part, Listing) and part.name in _JOINED else position
        if isinstance(first := joined.get(key), Listing) and isinstance(part, Listing):
            notes = list(dict.fromkeys([*first.notes, *part.notes]))
            part = replace(first, rows=[*first.rows, *part.rows], notes=notes)
        joined[key] = part
    return list(joined.values())


def _limit_plots(parts: list[Part]) -> list[Part]:
    extra = [part for part in parts if isinstance(part, Plot)][_MAX_PLOTS:]
    note = f"{len(extra)} more figures are left out. Report on fewer results to see them."
    return [*(part for part in parts if part not in extra), note] if extra else parts


def _numbered(sections: Sequence[Section]) -> list[Section]:
    """The second table or figure with a name becomes `NAME_2`, so that it gets its own file."""
    seen: Counter[tuple[type, str]] = Counter()

    def rename(part: Part) -> Part:
        if isinstance(part, str):
            return part
        seen[key := (type(part), part.name)] += 1
        return part if seen[key] == 1 else replace(part, name=f"{part.name}_{seen[key]}")

    return [Section(section.title, [rename(p) for p in section.parts]) for section in sections]


def _protect_inputs(sources: Sources, outputs: Sequence[Path]) -> None:
    given = (*sources.paths, *sources.verdicts, *filter(None, [sources.baseline]))
    read = {path.resolve() for path in given}
    if clashes := [path for path in outputs if path.resolve() in read]:
        raise InputError(f"{clashes[0]} is being read, and would be replaced. Write elsewhere.")


def _log(config: LoggerConfig, listings: Sequence[Listing], files: Sequence[Path]) -> None:
    with tracking(config, files[0].parent, uuid.uuid4().hex[:12], {}) as tracker:
        tracker.log_report({t.name: (t.headings, t.uniform_rows) for t in listings}, files)
