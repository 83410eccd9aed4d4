"""Collecting a scripted expert's demos, on the training split, through the rollout engine."""

import itertools
import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from probes.data import store as store_files
from probes.data.config import COLLECTION, CONVERSIONS, DataConfig
from probes.data.frames import resized
from probes.data.samples import share_out
from probes.data.store import Demo, DemoStore, StoreWriter
from probes.envs import Episode, InputError
from probes.policies.builtin import ExpertPolicy
from probes.records.departures import stand_in_notes
from probes.records.outcome import Fault, Outcome
from probes.records.results import SCRIPTED
from probes.records.run import FAULTS
from probes.rollout.engine import Engine
from probes.rollout.plan import Plan
from probes.rollout.play import Recording
from probes.rollout.pool import PoolOptions
from probes.system.cache import cache_entry
from probes.system.errors import MachineryError
from probes.system.files import fingerprint, plain
from probes.system.journal import append_row, prepare_to_append
from probes.system.locks import locked
from probes.system.progress import progress_bar
from probes.system.text import counted
from probes.workflows.config import CollectConfig

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TaskDemos:
    task: str
    demos: int
    attempts: int


@dataclass(frozen=True)
class Collected:
    path: str
    benchmark: str
    demos: int
    attempts: int
    frames: int
    tasks: list[TaskDemos]
    notes: list[str]


def collect(config: CollectConfig) -> Collected:
    """Collect demos into `config.output`, or else into the cache that `train` uses."""
    if config.data.path is not None:
        raise InputError("collect writes to output=DIR. data.path is for train to read from.")
    refuse_conversions(config.data)
    plan = config.demo_plan()
    protocol = plan.protocol
    store = collect_demos(plan, config.data, config.pool_options(), config.output)
    attempts = Counter(demo.task for demo in store.attempts)
    demos = Counter(demo.task for demo in store.demos)
    tried = [task.name for task in protocol.tasks if task.name in attempts]
    return Collected(
        path=str(store.folder),
        benchmark=protocol.benchmark,
        demos=demos.total(),
        attempts=attempts.total(),
        frames=store.frames,
        tasks=[TaskDemos(task, demos[task], attempts[task]) for task in tried],
        notes=stand_in_notes(store.manifest.simulator),
    )


def refuse_conversions(data: DataConfig) -> None:
    if keys := [key for key in CONVERSIONS if getattr(data, key)]:
        raise InputError(f"data.{keys[0]} applies only to other people's data sets. Leave it out.")


def collect_demos(
    plan: Plan, data: DataConfig, options: PoolOptions, folder: Path | None = None
) -> DemoStore:
    """Collect until the store has `plan.episodes_per_task` successful demos of each task."""
    plan, source = _as_collected(plan, data)
    if any(task.subtasks for task in plan.tasks):
        raise InputError(
            f"{plan.protocol.benchmark} trains on its own data set, and has no scripted demos. "
            "Give that folder as data.path."
        )
    expert = ExpertPolicy(data.stride, cameras=None, disturbance=data.disturbance, push=data.push)
    expert.check(plan.protocol, plan.tasks)
    with Engine(plan.protocol, options) as engine:
        simulator = engine.describe()
        in_cache = folder is None
        folder = folder or _cache_entry(plan, source, simulator)
        with locked(folder, wait=in_cache):
            writer = StoreWriter(folder, plan.protocol, source, simulator)
            _collect_missing(writer, folder, plan, expert, engine)
            writer.mark(complete=True)
            return DemoStore(folder)


def count_uncached(plan: Plan, data: DataConfig, simulator: dict[str, Any]) -> int:
    """How many of the plan's demos the cache lacks."""
    folder = _cache_entry(*_as_collected(plan, data), simulator)
    is_begun = (folder / store_files.MANIFEST).is_file()
    return len(next_attempts(plan, DemoStore(folder).attempts if is_begun else []))


def _as_collected(plan: Plan, data: DataConfig) -> tuple[Plan, dict[str, Any]]:
    """The plan with the demos' own rendering, and the source that their store records."""
    source = {"kind": SCRIPTED, "condition": plan.condition, "split": plan.split}
    source |= data.model_dump(include={"stride", *COLLECTION})
    return replace(plan, protocol=plan.protocol.override(**data.rendering or {})), source


def _cache_entry(plan: Plan, source: dict[str, Any], simulator: dict[str, Any]) -> Path:
    key = fingerprint([plain(plan.protocol), source, simulator])
    return cache_entry("demos", f"{plan.protocol.benchmark}-{key}")


def next_attempts(plan: Plan, attempts: Sequence[Demo]) -> list[Episode]:
    """The episodes that would complete the demos if all succeeded.

    The demos are always the first successful episodes of each task and layout, so they do not
    depend on the number of workers or on interruptions.
    """
    succeeded = {(demo.task, demo.episode): demo.steps > 0 for demo in attempts}
    episodes = []
    for task, (wanted, tries) in itertools.product(plan.tasks, _tries_by_layout(plan)):
        not_failed = [i for i in tries if succeeded.get((task.name, i), True)]
        episodes += [
            plan.episode(task, i) for i in not_failed[:wanted] if (task.name, i) not in succeeded
        ]
    return episodes


def _tries_by_layout(plan: Plan) -> list[tuple[int, range]]:
    """For each layout, the number of demos wanted and the episode indices that may be tried."""
    layouts = plan.protocol.condition(plan.condition).layouts or 1
    return [
        (wanted, range(layout, layouts * (3 * wanted + 10), layouts))
        for layout, wanted in enumerate(share_out(plan.episodes_per_task, layouts))
    ]


def _collect_missing(
    writer: StoreWriter, folder: Path, plan: Plan, expert: ExpertPolicy, engine: Engine
) -> None:
    if episodes := next_attempts(plan, writer.attempts):
        engine.announce(None)
        writer.mark(complete=False)
        total = len(plan.tasks) * plan.episodes_per_task
        with progress_bar("Collecting demos", total, "demo", total - len(episodes)) as bar:
            demo_writer = _DemoWriter(writer, folder, plan, bar.update)
            while episodes:
                before = len(writer.attempts)
                engine.run(episodes, [expert], demo_writer)
                if pending := len(episodes) - (len(writer.attempts) - before):
                    raise MachineryError(
                        f"{counted(pending, 'demo is', 'demos are')} still pending after repeated "
                        f"faults, which are listed in {folder / FAULTS}."
                    )
                episodes = next_attempts(plan, writer.attempts)
    demos = Counter(demo.task for demo in writer.attempts if demo.steps)
    tried = Counter(demo.task for demo in writer.attempts)
    for name in (task.name for task in plan.tasks if demos[task.name] < plan.episodes_per_task):
        log.warning("The expert solved %s in only %d of %d tries.", name, demos[name], tried[name])


class _DemoWriter:
    def __init__(
        self, writer: StoreWriter, folder: Path, plan: Plan, on_demo: Callable[[], Any]
    ) -> None:
        self._writer = writer
        self._faults = folder / FAULTS
        self._protocol = plan.protocol
        self._size = writer.source.get("image_size")
        self._on_demo = on_demo
        prepare_to_append(self._faults)

    def recording_for(self, episode: Episode) -> Recording:
        return Recording(turns=[])

    def add_outcome(self, outcome: Outcome, recording: Recording) -> None:
        protocol = self._protocol
        succeeded = outcome.status == "ok" and outcome.score == protocol.top_score
        turns = recording.turns if succeeded and recording.turns else []
        demo = Demo(
            task=outcome.task,
            episode=outcome.episode,
            task_key=protocol.key_of(protocol.task(outcome.task)),
            instruction=outcome.instruction,
            start_hash=outcome.start_hash,
            poses=(recording.start and recording.start.poses) or None,
            steps=outcome.steps if turns else 0,
            frames=len(turns),
        )
        arrays: dict[str, Any] = {}
        if turns:
            observations, chunks = zip(*turns, strict=True)
            arrays = {
                store_files.ACTIONS: np.concatenate(chunks),
                store_files.FRAME_STEPS: np.cumsum([0, *map(len, chunks[:-1])]),
                store_files.PROPRIOCEPTION: [
                    observation.proprioception for observation in observations
                ],
            }
            for name in observations[0].images:
                arrays[store_files.camera_column(name)] = [
                    resized(observation.images[name], self._size) for observation in observations
                ]
        self._writer.add(demo, arrays)
        if turns:
            self._on_demo()

    def add_fault(self, fault: Fault) -> None:
        append_row(self._faults, fault)
