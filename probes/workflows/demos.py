"""The demos that a training reads: collected now, taken from a store, or imported."""

import logging
from typing import Any

from probes.data import store as store_files
from probes.data.config import DataConfig
from probes.data.convention_check import better_flip, is_same_proprioception
from probes.data.importing import Importer
from probes.data.readers import open_data_set
from probes.data.store import DemoStore
from probes.envs import InputError
from probes.rollout.engine import Engine
from probes.rollout.plan import Plan
from probes.rollout.pool import PoolOptions
from probes.system.files import differences, plain
from probes.workflows.collect import collect_demos, refuse_conversions
from probes.workflows.config import TrainConfig

log = logging.getLogger(__name__)


def get_demos(config: TrainConfig, plan: Plan, try_simulator: bool = True) -> DemoStore:
    """With `try_simulator`, a simulator that cannot start fails now and not after training."""
    if importer := find_importer(config.data, plan):
        if try_simulator:
            check_against_simulator(importer, config, plan)
        return importer.run()
    store = open_demos(config.data, plan, config.pool_options())
    size = store.manifest.source.get("image_size")
    if (
        size
        and config.model.image
        and (size, True) != (config.model.image_size, config.model.antialias)
    ):
        raise InputError(
            f"The frames in {store.folder} were shrunk for model.image_size={size} and "
            "model.antialias=true. Give those, or collect the demos again."
        )
    if try_simulator and config.data.path is not None:
        with Engine(plan.protocol, config.pool_options()) as engine:
            engine.describe()
    return store


def open_demos(data: DataConfig, plan: Plan, options: PoolOptions) -> DemoStore:
    if importer := find_importer(data, plan):
        return importer.run()
    refuse_conversions(data)
    if data.path is None:
        return collect_demos(plan, data, options)
    store = DemoStore.open_complete(data.path)
    stored, wanted = _interface(store.manifest.protocol), _interface(plain(plan.protocol))
    wanted["settings"] |= store.manifest.source.get("rendering", {})
    if changes := differences(stored, wanted):
        raise InputError(
            f"The demos in {store.folder} were recorded under another protocol: {changes[0]}. "
            "Give the benchmark settings that they were collected with."
        )
    return store


def find_importer(data: DataConfig, plan: Plan) -> Importer | None:
    """None unless `data.path` is a data set in another tool's format."""
    if data.path is None or store_files.is_store(data.path):
        return None
    return Importer(open_data_set(data, plan.protocol, plan.tasks), plan.protocol, data)


def check_against_simulator(importer: Importer, config: TrainConfig, plan: Plan) -> None:
    """Refuse demos whose first step is not what the probe would see in a rollout."""
    demo, first = importer.demos[0], importer.first
    cameras = [camera.name for camera in plan.protocol.cameras]
    with Engine(plan.protocol, config.pool_options()) as engine:
        seen = engine.first_observation(plan.episode(demo.task, 0), cameras)

    frames = [camera[0] for camera in first.cameras]
    if flip := better_flip(frames, importer.flip, [seen.images[name] for name in cameras]):
        problem = f"The frames of {demo.place} match the simulator's with data.flip={flip}"
        if config.data.flip is None:
            raise InputError(f"{problem}. Give that, or data.flip={importer.flip} to overrule it.")
        log.warning("%s, not %s.", problem, importer.flip)

    recorded, simulated = first.proprioception[0], seen.proprioception
    labels = plan.protocol.proprioception
    if config.model.proprioception and not is_same_proprioception(recorded, simulated, labels):
        problem = (
            f"{demo.place} begins with proprioception {_numbers(recorded)}, but the simulator with "
            f"{_numbers(simulated)} ({', '.join(labels)})."
        )
        if config.data.proprioception is None:
            raise InputError(
                f"{problem} Convert the data set, or train with model.proprioception=false."
            )
        log.warning("%s Check data.proprioception.", problem)


def _numbers(values: Any) -> str:
    return "[" + ", ".join(f"{value:.2f}" for value in values) + "]"


def _interface(protocol: dict[str, Any]) -> dict[str, Any]:
    """The protocol fields that must match between the demos and the benchmark."""
    keys = ("action_space", "proprioception", "cameras", "settings")
    return {
        "training_data": protocol["setup"].get("training_data"),
        **{k: protocol[k] for k in keys},
    }
