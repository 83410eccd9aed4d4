"""Runs one policy on one plan into a run folder, and resumes a folder that has been started."""

import contextlib
import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from tqdm import tqdm

from probes.envs import Episode, InputError, video_stride
from probes.policies.base import Policy
from probes.policies.config import ForeignConfig
from probes.policies.foreign.classes import describe_class, load_class
from probes.records import run as run_files
from probes.records.actions import ActionWriter
from probes.records.interaction import Interaction, interaction_path
from probes.records.outcome import Fault, Outcome
from probes.records.run import Run, decisive, read_run, video_path
from probes.records.summary import RunSummary, SweepSummary, summarize_run
from probes.records.trace import Trace, trace_path
from probes.records.video import write_video
from probes.rollout.engine import Engine
from probes.rollout.plan import Plan
from probes.rollout.play import Recording
from probes.rollout.pool import ReplicaFactory
from probes.system.errors import MachineryError
from probes.system.files import (
    differences,
    locked,
    plain,
    replacing,
    require_kind,
    require_unchanged,
    write_json,
)
from probes.system.journal import append_row, prepare_to_append
from probes.system.machine import describe_machine
from probes.system.progress import progress_bar
from probes.system.recorded_protocol import extended_to, under_condition
from probes.workflows.config import Rollouts

log = logging.getLogger(__name__)

_Summary = TypeVar("_Summary", RunSummary, SweepSummary)


class RunJob:
    """The constructor checks that the policy fits the plan. No simulator starts before `run`.

    `replicas` are copies of one policy. `device` is where its model runs, if we know.
    """

    summary: RunSummary

    def __init__(
        self,
        folder: Path,
        plan: Plan,
        replicas: Sequence[Policy],
        config: Rollouts,
        device: str | None = None,
    ) -> None:
        for policy in replicas:
            policy.check(plan.protocol, plan.tasks)
            _check_declarations(policy, plan)
        self.folder = folder
        self._plan = plan
        self._replicas = replicas
        self._config = config
        self._device = device
        self._identity = {  # The parts of the record that must match for the run to resume.
            "plan": plan.describe(),
            "protocol": plain(plan.protocol),
            "method": _describe_method(replicas[0], config),
            "exact": config.exact,
        }
        self._factory: ReplicaFactory | None = None
        if target := _class_config(config):
            self._factory = partial(_build_on_node, target, plan, config, self._identity["method"])

    def read(self) -> Run | None:
        """What the folder holds so far."""
        return read_run(self.folder) if (self.folder / run_files.MANIFEST).exists() else None

    def run(self, engine: Engine, label: str = "Evaluating") -> RunSummary:
        """Run the episodes that have no outcome yet. After faults, some may still be pending."""
        with self.running(engine, label) as done:
            done.result()
        return self.summary

    @contextlib.contextmanager
    def running(
        self, engine: Engine, bar: "tqdm[Any] | str", sibling: Run | None = None
    ) -> Iterator[Future[None]]:
        """Run in the background until the block ends, and then set `summary`.

        `bar` is a progress bar, or the label for a new one. `sibling` is a run that this one will
        be compared with, so the two must have the same renderer and simulator.
        """
        with locked(self.folder):
            require_kind(self.folder, run_files.MANIFEST, (run_files.OUTCOMES, run_files.SUMMARY))
            earlier = self.read()
            pending = self._find_pending(engine, earlier)
            with summarizing_on_error(self._summarize), contextlib.ExitStack() as stack:
                if pending:
                    policy = stack.enter_context(engine.open_policy(self._replicas, self._factory))
                    self._record_environment(engine, earlier, sibling)
                    if isinstance(bar, str):
                        total = self._plan.size
                        bar = progress_bar(bar, total, "episode", total - len(pending))
                        stack.enter_context(bar)
                    writer = _RunWriter(self.folder, self._plan, self._config, bar)
                    done = stack.enter_context(engine.playing(policy, pending, writer))
                else:
                    done = Future()
                    done.set_result(None)
                yield done
            self.summary = self._summarize()

    def _find_pending(self, engine: Engine, earlier: Run | None) -> list[Episode]:
        if earlier is None:
            return self._plan.episodes
        records = (extended_to(earlier.record.model_dump(), self._identity), self._identity)
        require_unchanged(self.folder, *(under_condition(r, self._plan.condition) for r in records))
        if asked := engine.options.renderer:
            used = decisive(earlier.record.environment)["renderer"]["backend"]
            require_unchanged(self.folder, {"renderer": used}, {"renderer": asked})
        pending = [e for e in self._plan.episodes if (e.task, e.index) not in earlier.outcomes]
        # Episodes that met faults go last, where they cannot stop the run before the rest.
        return sorted(pending, key=lambda episode: earlier.faults[episode.task, episode.index])

    def _record_environment(self, engine: Engine, earlier: Run | None, sibling: Run | None) -> None:
        simulator, nodes = engine.describe(), engine.pool.nodes
        if self._device == "cpu" and any(node.device for node in nodes or ()):
            log.warning("The policy runs on the nodes' CPUs. For their GPUs, give device=cuda.")
        environment = {
            **asdict(describe_machine(self._device)),
            "simulator": simulator["packages"],
            "renderer": simulator["renderer"],
            "stand_ins": simulator.get("stand_ins", []),
            **({"nodes": plain(nodes)} if nodes else {}),
        }
        for run in filter(None, (earlier, sibling)):
            require_unchanged(self.folder, decisive(run.record.environment), decisive(environment))
        if earlier is None:
            record = {
                "format": run_files.FORMAT,
                "created": datetime.now(UTC).isoformat(timespec="seconds"),
                "official": not self._plan.overrides,
                "overrides": self._plan.overrides,
                "environment": environment,
                "resumed_in": [],
                **self._identity,
            }
        else:
            record = self._with_this_plan(earlier)
            if environment not in [record["environment"], *record["resumed_in"]]:
                log.warning("The hardware or packages differ from those that this run began with.")
                record["resumed_in"].append(environment)
            if record == earlier.record.model_dump():
                return
        write_json(self.folder / run_files.MANIFEST, record)

    def _with_this_plan(self, earlier: Run) -> dict[str, Any]:
        """`extended_after` has the number of outcomes that could be seen before each extension."""
        record = earlier.record.model_dump()
        if record["plan"]["episodes"] == self._plan.describe()["episodes"]:
            return record
        log.info("Going on from the %d episodes in %s", len(earlier.outcomes), self.folder)
        seen = [len(earlier.outcomes)] if earlier.outcomes else []
        return record | {
            "plan": self._plan.describe(),
            "official": not self._plan.overrides,
            "overrides": self._plan.overrides,
            "extended_after": record.get("extended_after", []) + seen,
        }

    def _summarize(self) -> RunSummary:
        summary = summarize_run(read_run(self.folder))
        write_json(self.folder / run_files.SUMMARY, summary)
        return summary


@contextlib.contextmanager
def summarizing_on_error(write_summary: Callable[[], object]) -> Iterator[None]:
    """Keep `summary.json` up to date when a run fails or is interrupted."""
    try:
        yield
    except BaseException:
        # Report the first error: this write may fail for the same reason.
        with contextlib.suppress(InputError, OSError):
            write_summary()
        raise


def require_complete(summary: _Summary) -> _Summary:
    """Raise if episodes are pending, so that nobody takes a partial score for the result."""
    if not summary.complete:
        raise MachineryError(
            f"{summary.pending} episodes are still pending after repeated faults, "
            f"which are listed in {run_files.FAULTS}."
        )
    return summary


class _RunWriter:
    def __init__(self, folder: Path, plan: Plan, config: Rollouts, bar: "tqdm[Any]") -> None:
        self._folder = folder
        self._config = config
        self._bar = bar
        self._fps = plan.protocol.control_hz / video_stride(plan.protocol.control_hz)
        # Each task's first episode, then each task's second, and so on.
        self._with_video = set(
            sorted(plan.episodes, key=lambda episode: episode.index)[: config.videos]
        )
        self._actions = ActionWriter(folder, [task.name for task in plan.tasks])
        prepare_to_append(folder / run_files.OUTCOMES)
        prepare_to_append(folder / run_files.FAULTS)

    def recording_for(self, episode: Episode) -> Recording:
        return Recording(
            actions=[],
            video=[] if episode in self._with_video else None,
            trace=Trace() if self._config.traces else None,
            interaction=Interaction() if self._config.interactions else None,
        )

    def add_outcome(self, outcome: Outcome, recording: Recording) -> None:
        # Every outcome has its actions. It is kept even if writing another recording fails.
        assert recording.actions is not None
        self._actions.add(*outcome.key, np.concatenate(recording.actions))
        append_row(self._folder / run_files.OUTCOMES, outcome)
        self._bar.update()
        if recording.trace:
            write_json(trace_path(self._folder, *outcome.key), recording.trace.model_dump())
        if recording.interaction:
            path = interaction_path(self._folder, *outcome.key)
            with replacing(path) as stream:
                stream.write(recording.interaction.model_dump_json().encode())
        if recording.video:
            write_video(video_path(self._folder, *outcome.key), recording.video, self._fps)

    def add_fault(self, fault: Fault) -> None:
        append_row(self._folder / run_files.FAULTS, fault)


def _describe_method(policy: Policy, config: Rollouts) -> dict[str, Any]:
    """If the user names the method, `runs_as` keeps the policy's own name, such as `expert`."""
    described = {"name": type(policy).__name__, **plain(policy.describe())}
    declared = config.method.model_dump(exclude_none=True)
    if target := _class_config(config):
        declared |= describe_class(target)
    return described | declared | ({"runs_as": described["name"]} if "name" in declared else {})


def _class_config(config: Rollouts) -> ForeignConfig | None:
    target = getattr(config, "policy", None)
    return target if isinstance(target, ForeignConfig) and target.target else None


def _build_on_node(
    target: ForeignConfig, plan: Plan, config: Rollouts, method: Any
) -> list[Policy]:
    """Each node builds the class itself, because a loaded model can seldom be pickled."""
    policy = load_class(target)
    policy.check(plan.protocol, plan.tasks)
    if changes := differences(plain(method), plain(_describe_method(policy, config))):
        raise InputError(
            f"A node has another version of {target.target}: {changes[0]}. Copy it there again."
        )
    return [policy]


def _check_declarations(policy: Policy, plan: Plan) -> None:
    offered = [camera.name for camera in plan.protocol.cameras]
    if missing := [camera for camera in policy.cameras or () if camera not in offered]:
        raise InputError(
            f"The policy reads the camera {missing[0]!r}, but the protocol has only "
            f"{', '.join(offered)}. Add it to benchmark.cameras."
        )
    for name in ("max_batch", "capacity", "timeout"):
        if (value := getattr(policy, name)) is not None and value <= 0:
            raise InputError(f"The policy's {name} is {value}. It must be above 0.")
