"""Running an audit: plan the diagnostics' steps, run those that are left, and write the report."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from probes.audit.config import AuditConfig
from probes.audit.diagnostic import load_diagnostics
from probes.audit.gathering import Sources
from probes.audit.marks import read_reference
from probes.audit.outline import Outline, make_outline, outline_lines
from probes.audit.plan import Job, Planner, Step
from probes.audit.report import earlier_files, write_report
from probes.audit.reuse import with_reuse
from probes.audit.steps import run_step
from probes.envs import InputError
from probes.policies.base import Policy
from probes.records import audit as audit_files
from probes.records import sweep as sweep_files
from probes.records.audit import AuditRecord, BaselineRecord, StepRecord
from probes.records.export import export_episodes
from probes.records.readers import read_table
from probes.records.readers.columns import ReadOptions
from probes.records.table import Table
from probes.report.scorecard import Scorecard
from probes.rollout.engine import require_variants
from probes.system.errors import MachineryError
from probes.system.files import fingerprint, replacing, require_kind, require_unchanged, write_json
from probes.system.locks import locked
from probes.workflows.config import (
    EvalConfig,
    InspectConfig,
    ProximityConfig,
)
from probes.workflows.subject import require_one_policy
from probes.workflows.working_folder import with_absolute_paths

log = logging.getLogger(__name__)

REPORT = "report.html"
PAPER = "paper"

_MOST_FILES = 10_000  # Beyond this, as for CALVIN's millions, the folder's own time is used.
_IRRELEVANT_TO_RESULTS = {"output", "workers", "worker_timeout", "device", "cluster", "logger"}


@dataclass(frozen=True)
class Audit:
    plan: Outline
    scorecard: Scorecard | None  # None in a dry run.
    notes: list[str]
    written: list[str]


def audit(config: AuditConfig, policy: Policy | None = None) -> Audit:
    """Log the plan, run what is left of it into `config.output`, and write the report there.

    Raises `MachineryError` if episodes are left pending. Calling it again resumes.
    """
    with with_absolute_paths(config, policy) as job:
        return _audit(job, policy)


def _audit(config: AuditConfig, policy: Policy | None) -> Audit:
    if has_policy := config.names_a_policy or policy is not None:
        require_one_policy(config.as_kind(EvalConfig), policy)
    planner = _plan(config, has_policy)
    steps = with_reuse(planner.steps, config.reuse or ())
    if config.reference is not None:  # Refuses a bad one before hours of work.
        read_reference(config.reference, planner.protocol.top_score)
    baseline = _read_baseline(config.baseline, planner.protocol.benchmark)
    record = _make_record(config, steps, planner.untested, baseline)
    left = (step for step, stored in zip(steps, record.steps, strict=True) if not stored.done)
    plans = [step.job.plan() for step in left if not isinstance(step.job, ProximityConfig)]
    require_variants(plans, config.pool_options())
    outline = make_outline(steps, record)
    if config.dry_run:
        return Audit(outline, None, [], [])
    log.info("%s", "\n".join(outline_lines(outline)))

    folder, pending = config.output, None
    with locked(folder):
        # Described again, because another command may have run before we had the lock.
        record = _make_record(config, steps, planner.untested, baseline)
        try:
            _run_steps(folder, steps, record, baseline, policy)
        except MachineryError as error:
            pending = error
        for stale in earlier_files(folder / PAPER):
            stale.unlink()
        report = write_report(Sources([folder]), folder / REPORT, folder / PAPER, config.logger)
    if pending:
        raise MachineryError(f"{pending} {folder / REPORT} shows what has finished.") from pending
    return Audit(outline, report.scorecards[0], report.notes, report.written)


def _plan(config: AuditConfig, has_policy: bool) -> Planner:
    planner = Planner(config, has_policy)
    for name, diagnostic in load_diagnostics().items():
        planner.diagnostic = name
        if name in config.diagnostics:
            diagnostic.plan(planner)
        else:
            planner.skip("It was not asked for.")
    if config.stop_early:
        planner.stop_the_policy_early()
        if not any(getattr(step.job, "stop_early", False) for step in planner.steps):
            raise InputError("No test of this audit could stop early. Leave out stop_early.")
    return planner


def _run_steps(
    folder: Path,
    steps: Sequence[Step],
    record: AuditRecord,
    baseline: Table | None,
    policy: Policy | None,
) -> None:
    """A command that is refused before it has finished a new step leaves the audit as it was."""
    manifest, copy = folder / audit_files.MANIFEST, folder / audit_files.BASELINE
    earlier = {path: path.read_bytes() for path in (manifest, copy) if path.exists()}
    if baseline:
        export_episodes(copy, [baseline])
    write_json(manifest, record.model_dump())
    try:
        for number, (step, stored) in enumerate(zip(steps, record.steps, strict=True), 1):
            log.info("Step %d of %d. %s.", number, len(steps), step.purpose)
            # Finished steps run again to check their folders, unless that needs the cache.
            needs_cache = isinstance(step.job, ProximityConfig | InspectConfig)
            if not (stored.done and (needs_cache or step.name == "open_loop")):
                run_step(replace(step, own_demos=False) if stored.done else step, steps, policy)
            if not stored.done:
                stored.done, earlier = True, {}
                write_json(manifest, record.model_dump())
    except InputError:
        for path, content in earlier.items():
            with replacing(path) as stream:
                stream.write(content)
        raise


def _read_baseline(path: Path | None, benchmark: str) -> Table | None:
    if path is None:
        return None
    baseline = read_table(path, ReadOptions(), "manipaudit export --where")
    if baseline.benchmark not in (None, benchmark) or not baseline.done.all():
        problem = f"of {baseline.benchmark}" if baseline.done.all() else "unfinished"
        raise InputError(f"The baseline {path} is {problem}. Give another.")
    return baseline


def _make_record(
    config: AuditConfig,
    steps: Sequence[Step],
    untested: dict[str, list[str]],
    baseline: Table | None,
) -> AuditRecord:
    """Only the benchmark must stay the same. Each step's folder refuses other settings itself."""
    folder, name = config.output, str(config.benchmark.name)
    require_kind(folder, audit_files.MANIFEST, (REPORT, PAPER, audit_files.BASELINE))
    finished, edition = set(), sweep_files.EDITION
    if (folder / audit_files.MANIFEST).exists():
        earlier = audit_files.read_audit(folder)
        require_unchanged(folder, {"benchmark": earlier.benchmark}, {"benchmark": name})
        edition = earlier.edition
        finished = {(step.name, step.settings) for step in earlier.steps if step.done}
    records: list[StepRecord] = []
    for step in steps:
        settings = _fingerprint(step.job)
        done = (step.name, settings) in finished and (folder / step.name).is_dir()
        done &= all(leader.done for leader in records if leader.name == step.follows)
        records.append(
            StepRecord(name=step.name, serves=list(step.serves), settings=settings, done=done)
        )
    return AuditRecord(
        edition=edition,
        command=config.command,
        benchmark=name,
        criteria=config.criteria,
        baseline=_describe_baseline(baseline) if baseline else None,
        steps=records,
        untested=untested,
    )


def _fingerprint(job: Job) -> str:
    """`proximity` cannot tell that its demos have changed, so their sizes and times count too."""
    settings = job.model_dump(mode="json", exclude=_IRRELEVANT_TO_RESULTS)
    if isinstance(job, ProximityConfig) and (path := job.data.path):
        files = [path] if path.is_file() else []
        for folder, _, names in os.walk(path):
            visible = [Path(folder, name) for name in names if not name.startswith(".")]
            files += visible if len(visible) <= _MOST_FILES else [Path(folder)]
        stats = (file.stat() for file in files if file.exists())
        settings["files"] = sorted((stat.st_mtime_ns, stat.st_size) for stat in stats)
    return fingerprint(settings)


def _describe_baseline(table: Table) -> BaselineRecord:
    notes = [note.replace(table.source, audit_files.BASELINE_NAME) for note in table.notes]
    return BaselineRecord(notes=notes, settings=dict(table.settings))
