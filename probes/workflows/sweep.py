"""Evaluating all the checkpoints of a training, with one set of workers."""

import contextlib
import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import Any

from probes.envs import InputError
from probes.models.checkpoint import Checkpoint, list_checkpoints, open_checkpoint
from probes.records import run as run_files
from probes.records import sweep as sweep_files
from probes.records.search import read_search
from probes.records.summary import RunSummary, summarize_run
from probes.records.sweep import SweepRecord, SweptCheckpoint
from probes.records.sweep_summary import SweepSummary, read_sweep_summary
from probes.rollout.engine import Engine
from probes.rollout.plan import Plan
from probes.system.files import plain, require_kind, require_unchanged, write_json
from probes.system.locks import locked
from probes.system.progress import progress_bar
from probes.system.recorded_protocol import extended_to, under_condition
from probes.workflows.checkpoints import checkpoint_job, checkpoints_in, warn_of_other_rendering
from probes.workflows.config import EvalConfig, TrainConfig
from probes.workflows.default_tasks import with_default_tasks
from probes.workflows.job_config import Evaluation
from probes.workflows.runs import RunJob, require_complete, summarizing_on_error

OnRun = Callable[[int, RunSummary, Path], None]

_MAX_LOADED_CHECKPOINTS = 8
_SEARCH_BATCH = 10
_POLL_SECONDS = 0.5


def evaluate_training(config: EvalConfig, on_run: OnRun) -> SweepSummary:
    """Evaluate every checkpoint in `config.run`."""
    training = config.run
    assert training is not None
    checkpoints = [open_checkpoint(path) for path in checkpoints_in(training)]
    config = with_default_tasks(config, checkpoints[0], config.output)
    sweep = Sweep(config, config.plan(checkpoints[0].header.recipe["benchmark"]), checkpoints)
    with locked(config.output):
        if config.output.resolve() != training.resolve():
            require_kind(config.output, sweep_files.MANIFEST, (sweep_files.RUNS, run_files.SUMMARY))
        elif checkpoints[-1].header.step < checkpoints[-1].header.final_step:
            raise InputError(f"{training} has not finished training. Choose another output.")
        return require_complete(sweep.run(on_run))


def follow_training(config: TrainConfig, plan: Plan) -> None:
    """Evaluate the checkpoints in `config.output` as they appear, until the final one is done."""
    checkpoints: dict[Path, Checkpoint] = {}
    # Without `revisits`, which would take memory that the training needs.
    with Engine(plan.protocol, config.pool_options()) as engine:
        while not any(c.header.step == c.header.final_step for c in checkpoints.values()):
            if new := [path for path in list_checkpoints(config.output) if path not in checkpoints]:
                checkpoints |= {path: open_checkpoint(path) for path in new}
                Sweep(config, plan, list(checkpoints.values())).run_on(engine)
            time.sleep(_POLL_SECONDS)


def require_same_evaluation(config: Evaluation, plan: Plan) -> None:
    """Refuse an output folder whose sweep was begun on another plan. It may gain episodes."""
    if (config.output / sweep_files.MANIFEST).exists():
        wanted = _describe(config, plan)
        records = (extended_to(sweep_files.read_sweep(config.output).evaluation, wanted), wanted)
        require_unchanged(config.output, *(under_condition(r, plan.condition) for r in records))


class Sweep:
    """The constructor checks each checkpoint against the plan. No simulator starts until `run`."""

    def __init__(
        self, config: EvalConfig | TrainConfig, plan: Plan, checkpoints: Sequence[Checkpoint]
    ) -> None:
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
            self._jobs[step] = checkpoint_job(config, plan, checkpoint, folder)

    def run(self, on_run: OnRun | None = None) -> SweepSummary:
        """`on_run` is called for each complete run. The caller holds the output folder's lock."""
        options = replace(self._config.pool_options(), revisits=len(self._jobs) > 1)
        with Engine(self._plan.protocol, options) as engine:
            summary = self.run_on(engine, on_run)
        last = self._checkpoints[-1]
        warn_of_other_rendering(last, self._jobs[last.header.step].folder)
        return summary

    def run_on(self, engine: Engine, on_run: OnRun | None = None) -> SweepSummary:
        self._write_manifest()
        with summarizing_on_error(self._summarize):
            (self._search if self._config.search else self._play)(engine, on_run)
        return self._summarize()

    def _play(self, engine: Engine, on_run: OnRun | None) -> None:
        """Runs overlap, so that idle workers need not wait for the last episodes of a run."""
        begun = {step: run for step, job in self._jobs.items() if (run := job.read())}
        sibling = next(iter(begun.values()), None)

        def priority(step: int) -> tuple[bool, int]:
            # The final checkpoint first, as most people want its score. Runs with only faulted
            # episodes left go last, so that more faults cannot stop the sweep before the rest.
            return step not in begun or begun[step].has_untried_episodes, step

        def finish_oldest() -> None:
            step, finished, stack = under_way.popleft()
            with stack:
                finished.result()
            if (job := self._jobs[step]).summary.complete and on_run:
                on_run(step, job.summary, job.folder)

        total = self._plan.size * len(self._jobs)
        done = sum(len(run.outcomes) for run in begun.values())
        workers = engine.pool.size if done < total else 0  # A finished sweep needs no simulator.
        # Keep enough runs open that there are about two episodes for each worker.
        max_open = min(_MAX_LOADED_CHECKPOINTS, 1 + math.ceil(2 * workers / self._plan.size))
        under_way: deque[tuple[int, Future[None], contextlib.ExitStack]] = deque()
        with (
            progress_bar("Evaluating", total, "episode", done) as bar,
            contextlib.ExitStack() as all_open,
        ):
            for step in sorted(self._jobs, key=priority, reverse=True):
                stack = all_open.enter_context(contextlib.ExitStack())
                session = stack.enter_context(self._jobs[step].session(engine, bar, sibling))
                finished = stack.enter_context(session.playing(session.pending))
                under_way.append((step, finished, stack))
                if len(under_way) == max_open:
                    finish_oldest()
            while under_way:
                finish_oldest()

    def _search(self, engine: Engine, on_run: OnRun | None) -> None:
        """The last checkpoint plays everything. The others play only while they are in the lead."""
        steps, plan = sorted(self._jobs), self._plan
        runs = {step: run for step in steps if (run := self._jobs[step].read())}
        done = sum(len(run.outcomes) for run in runs.values())
        step, episodes, only = steps[-1], plan.episodes, None
        with progress_bar("Searching", plan.size * len(steps), "episode", done) as bar:
            while True:
                job = self._jobs[step]
                with job.session(engine, bar, next(iter(runs.values()), None), only) as session:
                    session.play(session.pending)
                runs[step] = run = run_files.read_run(job.folder)
                if any((e.task, e.index) not in run.outcomes for e in episodes):
                    break  # They met repeated faults.
                search, keys = read_search(steps, runs)
                if (turn := search.next_turn()) is None:
                    break
                row, columns = turn
                chosen = (keys[c] for c in columns[: max(_SEARCH_BATCH, 2 * engine.pool.size)])
                episodes = [plan.episode(plan.protocol.task(task), i) for task, i in chosen]
                step, only = steps[row], set(episodes)
        for step, run in runs.items():
            if on_run and (summary := summarize_run(run)).complete and summary.planned == plan.size:
                on_run(step, summary, run.folder)

    def _write_manifest(self) -> None:
        output = self._config.output
        entries = [SweptCheckpoint(step=c.header.step, sha256=c.sha256) for c in self._checkpoints]
        require_same_evaluation(self._config, self._plan)
        if (output / sweep_files.MANIFEST).exists():
            # Later checkpoints may join a sweep, but none may leave it or change.
            for earlier in sweep_files.read_sweep(output).checkpoints:
                if earlier not in entries:
                    raise InputError(
                        f"{output} holds a sweep whose checkpoint of step {earlier.step} is now "
                        "missing or different. Choose another output folder."
                    )
        record = SweepRecord(
            checkpoints=entries,
            final_step=self._checkpoints[-1].header.final_step,
            evaluation=_describe(self._config, self._plan),
            search=self._config.search,
            recipe=self._checkpoints[-1].header.recipe,
        )
        write_json(output / sweep_files.MANIFEST, record.model_dump())

    def _summarize(self) -> SweepSummary:
        summary = read_sweep_summary(self._config.output)
        write_json(self._config.output / run_files.SUMMARY, summary)
        return summary


def _describe(config: Evaluation, plan: Plan) -> dict[str, Any]:
    precision = None if config.policy.precision == "fp32" else config.policy.precision
    return {
        "plan": plan.describe(),
        "protocol": plain(plan.protocol),
        "exact": config.exact,
        "policy": {"chunk": config.policy.chunk, "precision": precision},
    }
