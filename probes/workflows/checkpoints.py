"""Evaluating checkpoints: one alone, or a sweep over a training's, with one set of workers."""

import contextlib
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from probes.envs import InputError
from probes.files import differences, locked, plain, require_kind, require_unchanged, write_json
from probes.models.checkpoint import Checkpoint, list_checkpoints, open_checkpoint
from probes.models.devices import describe_device, pick_device
from probes.policies.checkpoint import CheckpointPolicy
from probes.records import run as run_files
from probes.records import sweep as sweep_files
from probes.records.summary import Summary, summarize
from probes.records.sweep import SweepRecord, SweptCheckpoint
from probes.rollout.engine import Engine
from probes.rollout.plan import Plan
from probes.workflows.config import EvalConfig, Evaluation, ServeCheckpointConfig
from probes.workflows.machine import usable_cores
from probes.workflows.runs import RunJob, require_complete

log = logging.getLogger(__name__)

OnRun = Callable[[int, Summary, Path], None]


def evaluate_checkpoints(config: EvalConfig) -> Summary:
    """Evaluate `config.checkpoint`, or else every checkpoint in `config.run`."""
    if config.checkpoint:
        checkpoint = open_checkpoint(config.checkpoint)
        plan = config.plan(checkpoint.header.recipe["benchmark"])
        job = _job(config, plan, checkpoint, config.output)
        with Engine(plan.protocol, config.pool_options(plan.protocol)) as engine:
            summary = job.run(engine)
        _warn_of_other_rendering(checkpoint, job.folder)
        return require_complete(summary)

    assert config.run is not None
    checkpoints = [open_checkpoint(path) for path in _checkpoints_in(config.run)]
    sweep = Sweep(config, config.plan(checkpoints[0].header.recipe["benchmark"]), checkpoints)
    with locked(config.output):
        if config.output.resolve() != config.run.resolve():
            require_kind(config.output, sweep_files.MANIFEST, (sweep_files.RUNS, run_files.SUMMARY))
        elif checkpoints[-1].header.step < checkpoints[-1].header.final_step:
            raise InputError(f"{config.run} has not finished training. Choose another output.")
        return require_complete(sweep.run())


def find_final(config: EvalConfig | ServeCheckpointConfig) -> Checkpoint:
    """`config.checkpoint`, or else the final checkpoint of the training in `config.run`."""
    if config.run is None:
        assert config.checkpoint is not None
        return open_checkpoint(config.checkpoint)
    last = open_checkpoint(_checkpoints_in(config.run)[-1])
    if last.header.step < last.header.final_step:
        raise InputError(f"{config.run} has not finished training. Finish it, or give checkpoint=.")
    return last


def _checkpoints_in(training: Path) -> list[Path]:
    if paths := list_checkpoints(training):
        return paths
    raise InputError(
        f"Found no checkpoints in {training}. Give run= a folder that `manipaudit train` wrote, "
        "or checkpoint= a file."
    )


def require_same_evaluation(config: Evaluation, plan: Plan) -> None:
    """Refuse an output folder whose sweep was begun on another plan."""
    if (config.output / sweep_files.MANIFEST).exists():
        stored = sweep_files.read_sweep(config.output).evaluation
        require_unchanged(config.output, stored, _describe(config, plan))


class Sweep:
    """Making one checks every checkpoint against the plan. No simulator starts before `run`."""

    def __init__(self, config: Evaluation, plan: Plan, checkpoints: Sequence[Checkpoint]) -> None:
        self._config = config
        self._plan = plan
        self._checkpoints = sorted(checkpoints, key=lambda checkpoint: checkpoint.header.step)
        self._jobs: dict[int, RunJob] = {}
        first = self._checkpoints[0]
        for checkpoint in self._checkpoints:
            step = checkpoint.header.step
            if step in self._jobs or checkpoint.header.recipe != first.header.recipe:
                raise InputError(
                    f"{checkpoint.path} is a copy, or is from another training than {first.path}. "
                    "Move it out of the folder."
                )
            folder = sweep_files.run_folder(config.output, step)
            self._jobs[step] = _job(config, plan, checkpoint, folder)

    def run(self, on_run: OnRun | None = None) -> Summary:
        """`on_run` hears of each complete run. The caller holds the output folder's lock."""
        output, protocol = self._config.output, self._plan.protocol
        self._write_manifest()
        begun = {step: run for step, job in self._jobs.items() if (run := job.read())}
        beside = next(iter(begun.values()), None)

        def urgency(step: int) -> tuple[bool, int]:
            # The final checkpoint first, as most people want its score. Those with only faulted
            # episodes left go last, where they cannot stop the sweep before the rest.
            return step not in begun or begun[step].has_untried_episodes, step

        try:
            with Engine(protocol, self._config.pool_options(protocol)) as engine:
                for step in sorted(self._jobs, key=urgency, reverse=True):
                    job = self._jobs[step]
                    summary = job.run(engine, f"Evaluating step {step}", beside)
                    if on_run and summary["complete"]:
                        on_run(step, summary, job.folder)
        except BaseException:
            with contextlib.suppress(InputError, OSError):
                self._summarize()
            raise
        last = self._checkpoints[-1]
        _warn_of_other_rendering(last, sweep_files.run_folder(output, last.header.step))
        return self._summarize()

    def _write_manifest(self) -> None:
        output = self._config.output
        swept = [SweptCheckpoint(step=c.header.step, sha256=c.sha256) for c in self._checkpoints]
        require_same_evaluation(self._config, self._plan)
        if (output / sweep_files.MANIFEST).exists():
            # Later checkpoints may join a sweep, but none may leave it or change.
            for earlier in sweep_files.read_sweep(output).checkpoints:
                if earlier not in swept:
                    raise InputError(
                        f"{output} holds a sweep whose checkpoint of step {earlier.step} is now "
                        "missing or different. Choose another output folder."
                    )
        record = SweepRecord(
            checkpoints=swept,
            final_step=self._checkpoints[-1].header.final_step,
            evaluation=_describe(self._config, self._plan),
        )
        write_json(output / sweep_files.MANIFEST, record.model_dump())

    def _summarize(self) -> Summary:
        summary = summarize(self._config.output)
        write_json(self._config.output / run_files.SUMMARY, summary)
        return summary


def _describe(config: Evaluation, plan: Plan) -> dict[str, Any]:
    return {
        "plan": plan.describe(),
        "protocol": plain(plan.protocol),
        "exact": config.exact,
        "policy": {"chunk": config.policy.chunk},
    }


def _job(config: Evaluation, plan: Plan, checkpoint: Checkpoint, folder: Path) -> RunJob:
    device = pick_device(config.device)
    policy = CheckpointPolicy(
        checkpoint,
        device,
        threads=max(1, usable_cores() // 2),  # The workers keep the other half busy.
        exact=config.exact,
        chunk=config.policy.chunk,
        batch_size=config.policy.batch_size,
    )
    return RunJob(folder, plan, [policy], config, describe_device(device))


def _warn_of_other_rendering(checkpoint: Checkpoint, folder: Path) -> None:
    demos = checkpoint.header.trained_on
    if not checkpoint.header.spec.cameras or demos.renderer is None:
        return

    def look(protocol: dict[str, Any], renderer: dict[str, Any]) -> dict[str, Any]:
        kind = {key: renderer[key] for key in ("backend", "software")}
        return {"cameras": protocol["cameras"], "settings": protocol["settings"], "renderer": kind}

    run = run_files.read_run(folder).record
    changes = differences(
        look(demos.protocol, demos.renderer),
        look(run.protocol.model_dump(), run.environment["renderer"]),
    )
    if changes:
        log.warning(
            "The frames differ from the demos', which can lower the score: %s", "; ".join(changes)
        )
