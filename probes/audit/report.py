"""From results of any kind to the page, a paper's tables and figures, and wandb."""

import uuid
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from probes.audit.evidence import Evidence
from probes.audit.gathering import Sources, gather
from probes.audit.scorecard import assess
from probes.audit.sections import finding_sections, scorecard_table
from probes.envs import InputError
from probes.records.results import Results
from probes.report.accounts import problem_section, provenance_section, score_table
from probes.report.document import Listing, Section
from probes.report.page import write_page
from probes.report.paper import files_like_ours, paper_files
from probes.training.config import LoggerConfig


def write_report(
    sources: Sources, page: Path, paper: Path | None = None, logger: LoggerConfig | None = None
) -> dict[str, Any]:
    """Every figure is worked out afresh from the episodes, but for those of proximity."""
    gathered = gather(sources)
    assessments = [assess(evidence) for evidence in gathered.evidence]
    shown = [results for evidence in gathered.evidence for results in _shown(evidence)]
    sections = finding_sections(assessments, gathered.judges)
    if shown:
        every = [results for evidence in gathered.evidence for results in evidence.all_results]
        episodes = Section("Episodes", [score_table(shown)])
        sections += [episodes, problem_section(every), provenance_section(shown)]
    sections = _named_apart(sections)
    parts = [part for section in sections for part in section.parts if not isinstance(part, str)]
    parts = [scorecard_table(assessments), *parts] if assessments else parts
    files = paper_files(paper, parts) if paper else {}
    _spare_inputs(sources, [page, *files])

    scorecards = [assessment.scorecard for assessment in assessments]
    notes = write_page(page, scorecards, sections, shown)
    for write in files.values():
        write()
    if paper and (stale := [path.name for path in files_like_ours(paper) if path not in files]):
        notes.append(f"Not of this report, and left as they were in {paper}: {', '.join(stale)}.")
    if logger and logger.mode != "disabled":
        _log(logger, [part for part in parts if isinstance(part, Listing)], [page, *files])
    return {
        "scorecards": scorecards,
        "trainings": [group.describe() for own in gathered.evidence for group in own.seeds],
        "notes": notes,
        "written": [str(path) for path in (page, *files)],
    }


def _shown(evidence: Evidence) -> list[Results]:
    """The policies come first, and the expert last."""
    finals = [training.final for training in evidence.trainings if training.checkpoints]
    results = [*evidence.results, *finals, *filter(None, [evidence.baseline])]
    return sorted(results, key=lambda own: (own.is_expert, not own.is_official))


def _named_apart(sections: Sequence[Section]) -> list[Section]:
    """The second figure or table of a kind is `NAME_2`."""
    seen: Counter[tuple[type, str]] = Counter()

    def rename(part: Any) -> Any:
        if isinstance(part, str):
            return part
        seen[key := (type(part), part.name)] += 1
        return part if seen[key] == 1 else replace(part, name=f"{part.name}_{seen[key]}")

    return [Section(section.title, [rename(p) for p in section.parts]) for section in sections]


def _spare_inputs(sources: Sources, outputs: Sequence[Path]) -> None:
    given = (*sources.paths, *sources.verdicts, *filter(None, [sources.baseline]))
    read = {path.resolve() for path in given}
    if clashes := [path for path in outputs if path.resolve() in read]:
        raise InputError(f"{clashes[0]} is being read, and would be replaced. Write elsewhere.")


def _log(config: LoggerConfig, listings: Sequence[Listing], files: Sequence[Path]) -> None:
    from probes.training.tracking import tracking  # wandb takes seconds to import.

    with tracking(config, files[0].parent, uuid.uuid4().hex[:12], {}) as tracker:
        tracker.log_report({own.name: (own.headings, own.uniform_rows) for own in listings}, files)
