"""Every diagnostic that applies to a benchmark, and to a policy if one is given, in one folder."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from probes.analysis.overfitting import OFFICIAL
from probes.audit.config import AuditConfig
from probes.audit.estimate import estimate
from probes.audit.gains import published_gain, read_claimed
from probes.audit.gathering import Sources
from probes.audit.plan import AuditPlan, Job, Step, plan_audit
from probes.audit.report import write_report
from probes.audit.reuse import as_evaluation, copy_once, has_same_evaluation, with_reuse
from probes.audit.solvability import read_reference
from probes.envs import InputError
from probes.models import checkpoint as checkpoint_files
from probes.policies.base import Policy
from probes.records import audit as audit_files
from probes.records import interaction, trace
from probes.records import run as run_files
from probes.records import sweep as sweep_files
from probes.records.audit import AuditRecord, BaselineRecord, StepRecord
from probes.records.export import export_episodes
from probes.records.readers import read_table
from probes.records.readers.columns import ReadOptions
from probes.records.table import Table
from probes.report.paper import files_like_ours
from probes.stats.cutoffs import Shape
from probes.system.errors import MachineryError
from probes.system.files import (
    fingerprint,
    locked,
    replacing,
    require_kind,
    require_unchanged,
    write_json,
)
from probes.workflows.checkpoints import final_checkpoint
from probes.workflows.config import OverfitConfig, ProximityConfig, TrainConfig
from probes.workflows.evaluate import evaluate, require_one_policy
from probes.workflows.overfit import overfit
from probes.workflows.proximity import proximity
from probes.workflows.train import require_same_demos, train

log = logging.getLogger(__name__)

REPORT = "report.html"
PAPER = "paper"

_RECORDINGS = (run_files.VIDEOS, interaction.FOLDER, trace.FOLDER)
_MOST_FILES = 10_000  # A folder with more, as CALVIN's millions, stands for them.
_CHANGING_NO_RESULT = {"output", "workers", "worker_timeout", "device", "cluster", "logger"}


def audit(config: AuditConfig, policy: Policy | None = None) -> dict[str, Any]:
    """Log the plan, run what is left of it into `config.output`, and write the report there.

    Raises `MachineryError` if episodes are left pending. Calling it again then goes on.
    """
    if has_policy := config.names_a_policy or policy is not None:
        require_one_policy(config, policy)
    plan = plan_audit(config, has_policy)
    plan.steps = with_reuse(plan.steps, config.reuse or ())
    baseline = _check_criteria(config, plan)
    record = _describe(config, plan, baseline)
    outline = _outline(plan, record)
    if config.dry_run:
        return {"plan": outline, "scorecard": None, "notes": [], "written": []}
    for line in plan_lines(outline):
        log.info("%s", line)

    folder, pending = config.output, None
    with locked(folder):
        record = _describe(config, plan, baseline)  # Another command may have run meanwhile.
        try:
            _run_steps(folder, plan.steps, record, baseline, policy)
        except MachineryError as error:
            pending = error
        for stale in files_like_ours(folder / PAPER):
            stale.unlink()
        report = write_report(Sources([folder]), folder / REPORT, folder / PAPER, config.logger)
    if pending:
        raise MachineryError(f"{pending} {folder / REPORT} shows what has finished.") from pending
    (scorecard,) = report["scorecards"]
    return {
        "plan": outline,
        "scorecard": scorecard,
        "notes": report["notes"],
        "written": report["written"],
    }


def plan_lines(outline: dict[str, Any]) -> list[str]:
    lines = [
        f"{number}. {step['purpose']} ({step['name']}): "
        + ("done" if step["done"] else _work(step))
        + (f", reusing {step['reuses']}" if step["reuses"] else "")
        for number, step in enumerate(outline["steps"], 1)
    ]
    lines += [
        f"Not tested ({name}): {reason}"
        for name, reasons in outline["untested"].items()
        for reason in reasons
    ]
    caveat = "That leaves out downloads, and the time that your own policy takes to answer."
    return ["The plan:", *lines, f"In all: {_work(outline)}. {caveat}"]


def _work(part: dict[str, Any]) -> str:
    hours = part["seconds"][1] > 3 * 3600
    least, most = (max(1, round(s / (3600 if hours else 60))) for s in part["seconds"])
    span = f"{most}" if least == most else f"{least} to {most}"
    unit = ("hour" if hours else "minute") + "s" * (most > 1)
    episodes = f"{part['episodes_left']:,} of {part['episodes']:,} episodes to run, "
    return f"{episodes * bool(part['episodes'])}about {span} {unit}"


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
            if not (stored.done and isinstance(step.job, ProximityConfig)):
                _run(step, steps, policy)
            if not stored.done:
                stored.done, earlier = True, {}
                write_json(manifest, record.model_dump())
    except InputError:
        for path, content in earlier.items():
            with replacing(path) as stream:
                stream.write(content)
        raise


def _check_criteria(config: AuditConfig, plan: AuditPlan) -> Table | None:
    """All that the report will read is tried now, before the hours of work. Gives the baseline."""
    protocol = config.benchmark.configure()
    if config.reference is not None:
        read_reference(config.reference, protocol.top_score)
    if config.claim.score is not None:
        published_gain(protocol.benchmark, config.criteria)
    elif config.claim.baseline is not None:
        for own in (step.plans[0] for step in plan.steps if "significance" in step.serves):
            shape = Shape(len(own.tasks), own.episodes_per_task, protocol.top_score)
            read_claimed(config.claim.baseline, shape)
    if config.baseline is None:
        return None
    baseline = read_table(config.baseline, ReadOptions(), "`manipaudit export` with --where")
    if baseline.benchmark not in (None, protocol.benchmark) or not baseline.done.all():
        problem = f"of {baseline.benchmark}" if baseline.done.all() else "unfinished"
        raise InputError(f"The baseline {config.baseline} is {problem}. Give another.")
    return baseline


def _describe(config: AuditConfig, plan: AuditPlan, baseline: Table | None) -> AuditRecord:
    """The criteria, the policy and the steps may change. Each step's folder guards its own work."""
    folder, name = config.output, str(config.benchmark.name)
    require_kind(folder, audit_files.MANIFEST, (REPORT, PAPER, audit_files.BASELINE))
    finished = set()
    if (folder / audit_files.MANIFEST).exists():
        earlier = audit_files.read_audit(folder)
        require_unchanged(folder, {"benchmark": earlier.benchmark}, {"benchmark": name})
        finished = {(step.name, step.settings) for step in earlier.steps if step.done}
    steps: list[StepRecord] = []
    for step in plan.steps:
        settings = _fingerprint(step.job)
        done = (step.name, settings) in finished and (folder / step.name).is_dir()
        done &= all(leader.done for leader in steps if leader.name == step.follows)
        steps.append(
            StepRecord(name=step.name, serves=list(step.serves), settings=settings, done=done)
        )
    return AuditRecord(
        benchmark=name,
        criteria=config.criteria,
        baseline=_describe_baseline(baseline) if baseline else None,
        steps=steps,
        untested={name: reasons for name, reasons in plan.untested.items() if reasons},
    )


def _fingerprint(job: Job) -> str:
    """A proximity folder does not guard its own work, so the state of its demos' files counts."""
    settings = job.model_dump(mode="json", exclude=_CHANGING_NO_RESULT)
    if isinstance(job, ProximityConfig) and (path := job.data.path):
        files = [path] if path.is_file() else []
        for folder, _, names in os.walk(path):
            own = [Path(folder, name) for name in names if not name.startswith(".")]
            files += own if len(own) <= _MOST_FILES else [Path(folder)]
        stats = (file.stat() for file in files if file.exists())
        settings["files"] = sorted((stat.st_mtime_ns, stat.st_size) for stat in stats)
    return fingerprint(settings)


def _describe_baseline(table: Table) -> BaselineRecord:
    notes = [note.replace(table.source, audit_files.BASELINE_NAME) for note in table.notes]
    return BaselineRecord(notes=notes, settings=dict(table.settings))


def _outline(plan: AuditPlan, record: AuditRecord) -> dict[str, Any]:
    done = {step.name for step in record.steps if step.done}
    steps: list[dict[str, Any]] = [
        {
            "name": step.name,
            "purpose": step.purpose,
            "done": step.name in done,
            "reuses": step.reuses and str(step.reuses),
            "episodes": step.episodes,
            "episodes_left": left.episodes,
            "seconds": [round(seconds) for seconds in left.seconds],
        }
        for step, left in zip(plan.steps, estimate(plan.steps, done), strict=True)
    ]
    return {
        "steps": steps,
        "untested": record.untested,
        **{key: sum(step[key] for step in steps) for key in ("episodes", "episodes_left")},
        "seconds": [sum(step["seconds"][end] for step in steps) for end in (0, 1)],
    }


def _run(step: Step, steps: Sequence[Step], policy: Policy | None) -> None:
    job, leader = step.job, next((other for other in steps if other.name == step.follows), None)
    if isinstance(job, ProximityConfig):
        proximity(job.model_copy(update={"run": leader and leader.job.output}))
    elif isinstance(job, OverfitConfig):
        assert leader is not None
        if all(plan.condition != OFFICIAL for plan in step.plans):
            copy_once(_official_run(leader), job.output / OFFICIAL, _RECORDINGS)
        if isinstance(leader.job, TrainConfig):
            job = job.model_copy(update={"run": leader.reuses or leader.job.output})
        overfit(job, policy)
    elif not isinstance(job, TrainConfig):
        evaluate(job, policy if step.name == "policy" else None)
    elif step.reuses is None:
        train(job)
    else:
        theirs = job.model_copy(update={"output": step.reuses})
        require_same_demos(theirs, final_checkpoint(step.reuses))
        if has_same_evaluation(job, step.reuses):
            unneeded = (checkpoint_files.FOLDER, sweep_files.TRAINING_MANIFEST, "wandb")
            copy_once(step.reuses, job.output, unneeded)
        evaluate(as_evaluation(job, step.reuses))


def _official_run(step: Step) -> Path:
    job = step.job
    if isinstance(job, TrainConfig):
        return sweep_files.run_folder(job.output, job.trainer.steps)
    return job.output
