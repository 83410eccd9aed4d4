"""Folders and files of any kind, sorted into each benchmark's evidence."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from probes.analysis import proximity
from probes.audit.diagnostics import FIRST_DIAGNOSTICS
from probes.audit.evidence import Evidence
from probes.envs import InputError
from probes.judges import sets
from probes.judges.overrides import Overrides
from probes.judges.verdicts import Panel, read_panel
from probes.records import ablation as ablation_files
from probes.records import audit as audit_files
from probes.records import inspection as inspection_files
from probes.records import overfit as overfit_files
from probes.records import run as run_files
from probes.records import sweep as sweep_files
from probes.records.readers import read_table, read_tables
from probes.records.readers.columns import ReadOptions
from probes.records.readers.seeds import read_side
from probes.records.results import Results, read_training
from probes.system.files import MANIFESTS

MAX_FOLDERS = 1000

_MAX_DEPTH = 3
_TRAININGS = (sweep_files.TRAINING_MANIFEST, sweep_files.MANIFEST)
_FOLDER_MARKERS = (
    *(audit_files.MANIFEST, *_TRAININGS, run_files.MANIFEST),
    *(proximity.RESULT, sets.MANIFEST),
    *(ablation_files.MANIFEST, inspection_files.MANIFEST),
)
_RECORDS = {
    *(*MANIFESTS, run_files.OUTCOMES, run_files.SUMMARY),
    *(overfit_files.RESULT, proximity.RESULT, ablation_files.RESULT, inspection_files.RESULT),
}


@dataclass(frozen=True)
class Sources:
    """`options` and `benchmark` are for files of results. `criteria` replace an audit's own."""

    paths: Sequence[Path]
    options: ReadOptions = field(default_factory=ReadOptions)
    benchmark: str | None = None
    criteria: dict[str, Any] = field(default_factory=dict)
    baseline: Path | None = None
    verdicts: Sequence[Path] = ()


@dataclass(frozen=True)
class Gathered:
    """Each audit has its own evidence. `judges` has the verdicts on each labelled set, by name."""

    evidence: list[Evidence]
    judges: dict[str, Panel]


def gather(sources: Sources) -> Gathered:
    paths = {path.resolve(): path for given in sources.paths for path in _expand(given)}
    for path in _expand(sources.baseline) if sources.baseline else ():
        paths.pop(path.resolve(), None)  # The baseline is not compared with itself.
    if len(paths) > MAX_FOLDERS:
        raise InputError(f"These are over the limit of {MAX_FOLDERS:,} folders and files.")
    others = [path.resolve() for path in (*sources.verdicts, *filter(None, [sources.baseline]))]
    # Relative names are short, and a report that is sent out does not reveal the home folder.
    root = Path(os.path.commonpath([path.parent for path in (*paths, *others)]))

    def name(path: Path) -> str:
        return path.resolve().relative_to(root).as_posix()

    audits, loose, judged = [], _Sorter(sources), list(sources.verdicts)
    for path in paths.values():
        if (path / audit_files.MANIFEST).is_file():
            audits.append(_of_audit(path, name(path)))
        elif (path / sets.MANIFEST).is_file():
            judged.append(path)
        else:
            loose.add(path, name(path))
    evidence = [*audits, *loose.sort()]
    if sources.baseline or sources.criteria.keys() - {"alpha", "pass_mark", "tolerance"}:
        _require_one(evidence)
    for each in evidence:
        is_new_claim = sources.baseline or "claim_baseline" in sources.criteria
        claim = dict.fromkeys(
            ("claim_baseline", "claim_score", "claim_seeds") if is_new_claim else ()
        )
        each.criteria = each.criteria.model_copy(update=claim | sources.criteria)
        if is_new_claim:
            each.untested.pop("significance", None)
        if sources.baseline:
            each.baseline = _read_baseline(
                sources.baseline, name(sources.baseline), sources.options
            )
    return Gathered(evidence, {name(path): read_panel(path, Overrides()) for path in judged})


class _Sorter:
    """Sorts the folders and files that are added by their benchmark."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._evidence: dict[str | None, Evidence] = {}
        self._policies: dict[tuple[str | None, str], list[Results]] = defaultdict(list)

    def add(self, path: Path, name: str) -> None:
        if any((path / mark).is_file() for mark in _TRAININGS):
            training = read_training(path, name)
            self._of(training.benchmark).trainings.append(training)
            if training.is_finished:
                self._note_policy(training.final, name)
        elif (path / run_files.MANIFEST).is_file():
            self._add_results(Results.of_run(run_files.read_run(path), name), name)
        elif overfit_files.condition_folders(path):
            self._add_conditions(path, name)
        elif (path / ablation_files.MANIFEST).is_file():
            runs = ablation_files.read_ablations(path)
            self._of(runs.record.benchmark).ablations[name] = runs
        elif (path / inspection_files.MANIFEST).is_file():
            inspection = inspection_files.read_inspection(path)
            self._of(inspection.record.benchmark).inspections.append(inspection)
        elif path.is_dir():
            measured = proximity.read_proximity(path)
            self._of(measured.benchmark).proximity[name] = measured
        else:
            for table in read_tables(path, self._sources.options):
                part = f" ({', '.join(table.part.values())})" if table.part else ""
                benchmark = table.benchmark or self._sources.benchmark
                named = replace(table, source=name + part, benchmark=benchmark)
                self._add_results(Results(named), name)

    def sort(self) -> list[Evidence]:
        for (benchmark, _), results in self._policies.items():
            if len({each.is_official for each in results}) == 2:
                results.sort(key=lambda each: not each.is_official)
                self._of(benchmark).conditions.append(results)
        for evidence in self._evidence.values():
            known = {each.table.method_id for each in evidence.all_results if each.is_official}
            for official, *_ in evidence.conditions:  # `overfit` repeats a policy's official run.
                if official.run and official.table.method_id not in known:
                    evidence.results.append(official)
        return list(self._evidence.values())

    def _add_conditions(self, folder: Path, name: str) -> None:
        runs = overfit_files.condition_folders(folder)
        results = [Results.of_run(run_files.read_run(run), f"{name}/{run.name}") for run in runs]
        evidence = self._of(results[0].table.benchmark)
        evidence.results += results[1:]
        evidence.conditions.append(results)
        if not (folder / overfit_files.RESULT).exists():
            evidence.unfinished.setdefault("overfitting", []).append(name)

    def _add_results(self, results: Results, source: str) -> None:
        self._of(results.table.benchmark).results.append(results)
        self._note_policy(results, source)

    def _note_policy(self, results: Results, source: str) -> None:
        table = results.table
        policy = table.method_id or (f"{table.policy} {table.step}" if table.policy else source)
        self._policies[table.benchmark, policy].append(results)

    def _of(self, benchmark: str | None) -> Evidence:
        return self._evidence.setdefault(benchmark, Evidence(benchmark))


def _of_audit(folder: Path, name: str) -> Evidence:
    record, sorter = audit_files.read_audit(folder), _Sorter(Sources([folder]))
    for step in record.steps:
        if _is_ours(folder / step.name):
            sorter.add(folder / step.name, f"{name}/{step.name}")
    matching = [each for each in sorter.sort() if each.benchmark == record.benchmark]
    evidence = matching[0] if matching else Evidence(record.benchmark)
    evidence.criteria, evidence.untested = record.criteria, dict(record.untested)
    evidence.command = record.command
    for step in record.steps:
        if not (step.done and _is_ours(folder / step.name)):
            evidence.proximity.pop(f"{name}/{step.name}", None)  # It may be of other demos.
            for diagnostic in step.serves:
                evidence.unfinished.setdefault(diagnostic, []).append(f"{name}/{step.name}")
    if record.edition <= 2:
        evidence.diagnostics = {*FIRST_DIAGNOSTICS, *(d for s in record.steps for d in s.serves)}
    has_policy = any(step.name == "policy" for step in record.steps)
    evidence.subject = f"{name}/{'policy' if has_policy else 'probe'}"
    if record.baseline:
        table = read_table(folder / audit_files.BASELINE, ReadOptions())
        recorded = record.baseline.model_dump()
        evidence.baseline = Results(replace(table, source=audit_files.BASELINE_NAME, **recorded))
    return evidence


def _read_baseline(path: Path, name: str, options: ReadOptions) -> Results:
    table = read_side(path, options if path.is_file() else ReadOptions())
    return Results(replace(table, source=name))


def _expand(path: Path) -> list[Path]:
    """One of our JSON files means its folder. Any other folder is searched for folders of ours."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Give an audit, runs or files of results.")
    if not path.is_dir():
        return [path.parent if path.name in _RECORDS and _is_ours(path.parent) else path]
    if paths := list(_search(path, _MAX_DEPTH)):
        return paths
    raise InputError(
        f"Found no audit, training or run in {path}. Give a folder that manipaudit wrote, or name "
        "each file of results."
    )


def _search(folder: Path, depth: int) -> Iterator[Path]:
    if _is_ours(folder):
        yield folder
    elif depth:
        for child in sorted(folder.iterdir()):
            if child.is_dir() and not child.name.startswith("."):
                yield from _search(child, depth - 1)


def _is_ours(folder: Path) -> bool:
    is_marked = any((folder / mark).is_file() for mark in _FOLDER_MARKERS)
    return is_marked or bool(overfit_files.condition_folders(folder))


def _require_one(evidence: Sequence[Evidence]) -> None:
    if len(evidence) != 1:
        names = ", ".join(each.benchmark or "unnamed" for each in evidence) or "none"
        raise InputError(
            f"A reference, claim or baseline is for one benchmark's results, and these are of "
            f"{names:.200}. Give only one benchmark's, and name a file's with --benchmark NAME."
        )
