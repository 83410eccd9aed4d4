"""Measuring how near a training set starts to a benchmark's test episodes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from probes.analysis.proximity import (
    RESULT,
    Proximity,
    Start,
    TaskStarts,
    find_proximity,
    with_scores,
    without_image_test,
)
from probes.data import store as store_files
from probes.data.convention_check import better_flip
from probes.data.first_frames import FirstStep, in_data_set, in_store
from probes.data.samples import choose_demos, fingerprint_demos
from probes.data.store import DemoStore
from probes.envs import InputError, Progress, Task, find_benchmark
from probes.models.devices import pick_device
from probes.models.views import View, ViewComparer
from probes.records.departures import stand_in_notes
from probes.records.readers import read_table
from probes.records.readers.columns import ReadOptions
from probes.records.table import Table
from probes.report.proximity import plot_proximity
from probes.rollout.engine import Engine
from probes.rollout.plan import Plan, make_plan
from probes.stats.nearness import Distances
from probes.system.files import differences, plain
from probes.system.locks import locked
from probes.system.progress import progress_bar
from probes.workflows.collect import collect_demos, refuse_conversions
from probes.workflows.config import MAX_STARTS, ProximityConfig
from probes.workflows.saving import save_result
from probes.workflows.starts import look_at_starts

_DEFAULT_MAX_DRAWS = 500


def proximity(config: ProximityConfig) -> Proximity:
    """Measure, and write the result and its figure into `config.output`."""
    plan = config.plan()
    if plan.episodes_per_task > MAX_STARTS:
        raise InputError(f"proximity takes up to {MAX_STARTS:,} episodes a task. Ask for fewer.")
    run = _read_run(config.run, plan) if config.run else None
    with locked(config.output):
        comparer = ViewComparer(config.backbone, pick_device(config.device))
        demos, store, notes = _find_demos(config, plan, run)
        with Engine(plan.protocol, config.pool_options()) as engine:
            simulator = engine.describe()
            if store is None:
                notes += _note_flip(demos[0], plan, engine)
            tasks = [_measure(config, plan, task, demos, engine, comparer) for task in plan.tasks]
        result = find_proximity(tasks, config.alpha, plan.protocol, plan.condition, config.backbone)
        if run:
            result = with_scores(result, run)
        if not _rendered_alike(store, plan, simulator):
            result = without_image_test(result)
        result.notes.extend(notes + stand_in_notes(simulator))
        return save_result(result, config.output / RESULT, plot_proximity)


def _read_run(path: Path, plan: Plan) -> Table:
    run = read_table(path, ReadOptions())
    if "start_hash" not in run.starts:
        raise InputError(f"{run.source} has no start_hash. Give a run of ours, or its export.")
    for key, ours in (("benchmark", plan.protocol.benchmark), ("condition", plan.condition)):
        if (theirs := getattr(run, key)) not in (None, ours):
            raise InputError(f"{run.source} is of another {key}. Give {key}={theirs}.")
    return run


def _find_demos(
    config: ProximityConfig, plan: Plan, run: Table | None
) -> tuple[list[FirstStep], DemoStore | None, list[str]]:
    data = config.data
    if data.path is not None and not store_files.is_store(data.path):
        demos, notes = in_data_set(data, plan.protocol, plan.tasks)
        return demos, None, notes
    refuse_conversions(data)
    if data.path is None:
        store = collect_demos(config.demo_plan(), data, config.pool_options())
    else:
        store = DemoStore.open_complete(data.path)
    chosen, notes = choose_demos(store, [task.name for task in plan.tasks], data.demos), []
    if run and run.demos_id not in (None, fingerprint_demos(store, chosen)):
        notes.append(f"{run.source} was trained on other demos than these, or on more.")
    return in_store(store, plan.protocol, chosen), store, notes


def _measure(
    config: ProximityConfig,
    plan: Plan,
    task: Task,
    demos: Sequence[FirstStep],
    engine: Engine,
    comparer: ViewComparer,
) -> TaskStarts:
    demos = [demo for demo in demos if demo.task == task.name]
    tests, test_views = _look(engine, replace(plan, tasks=(task,)), "Test starts")
    # A layout that the test repeats counts once.
    firsts = sorted({start.start_hash: i for i, start in reversed(list(enumerate(tests)))}.values())
    # The draws have a split of their own, so that they repeat neither a demo nor a test start.
    independent_plan = make_plan(
        plan.protocol,
        find_benchmark(plan.protocol.benchmark).independent_condition,
        "independent",
        [task.name],
        config.draws or min(len(demos), _DEFAULT_MAX_DRAWS),
    )
    independent, views = _look(engine, independent_plan, "Independent starts")

    with progress_bar("Comparing", len(firsts) + len(demos) + len(views), "frame") as bar:

        def encode(view: View) -> torch.Tensor:
            bar.update()
            return comparer.encode(view)

        encoded = torch.stack([encode(test_views[i]) for i in firsts])
        image = Distances(
            np.column_stack([comparer.distances(encoded, encode(d.frames())) for d in demos]),
            np.column_stack([comparer.distances(encoded, encode(view)) for view in views]),
        )
    training = [Start(demo.episode, None, demo.poses) for demo in demos]
    return TaskStarts(task.name, [tests[i] for i in firsts], training, independent, image)


def _look(engine: Engine, plan: Plan, label: str) -> tuple[list[Start], list[View]]:
    def view(start: Progress) -> View:
        assert start.observation is not None
        return [start.observation.images[camera.name] for camera in plan.protocol.cameras]

    seen = look_at_starts(engine, plan.episodes, label)
    return [Start(i, s.start_hash, s.poses) for i, s in enumerate(seen)], [view(s) for s in seen]


def _note_flip(demo: FirstStep, plan: Plan, engine: Engine) -> list[str]:
    cameras = [camera.name for camera in plan.protocol.cameras]
    seen = engine.first_observation(plan.episode(plan.protocol.task(demo.task), 0), cameras)
    if better_flip(demo.frames(), "none", [seen.images[name] for name in cameras]):
        return ["The demos' frames match the simulator's better when flipped. Check data.flip."]
    return []


def _rendered_alike(store: DemoStore | None, plan: Plan, simulator: dict[str, Any]) -> bool:
    def look(protocol: dict[str, Any], simulator: dict[str, Any]) -> list[Any]:
        return [protocol["cameras"], protocol["settings"], simulator]

    if store is None or store.manifest.source.get("image_size"):
        return False
    return not differences(
        look(store.manifest.protocol, store.manifest.simulator),
        look(plain(plan.protocol), simulator),
    )
