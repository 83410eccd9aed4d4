"""The main job: get demos, train the probe, and evaluate its checkpoints."""

import gc
import logging
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from probes.data.samples import Samples, choose_demos, fingerprint_demos
from probes.data.store import DemoStore, PlacedDemo
from probes.envs import InputError
from probes.models import checkpoint as checkpoint_files
from probes.models.base import Model, find_model
from probes.models.checkpoint import (
    Checkpoint,
    Header,
    TrainedOn,
    list_checkpoints,
    open_checkpoint,
)
from probes.models.devices import pick_device, require_precision
from probes.models.encoder import load_encoder
from probes.records import run as run_files
from probes.records import sweep as sweep_files
from probes.records.sweep_summary import SweepSummary
from probes.rollout.engine import require_variants
from probes.rollout.plan import Plan
from probes.system.errors import is_out_of_memory, one_line
from probes.system.files import plain, read_manifest, require_kind, require_unchanged, write_json
from probes.system.locks import locked
from probes.system.text import counted
from probes.training.fit import fit
from probes.training.tracking import tracking
from probes.workflows.config import TrainConfig
from probes.workflows.demos import get_demos
from probes.workflows.runs import require_complete
from probes.workflows.scoring import Scoring
from probes.workflows.sweep import require_same_evaluation

log = logging.getLogger(__name__)

FORMAT = sweep_files.TRAINING_FORMAT
MANIFEST = sweep_files.TRAINING_MANIFEST

_ONLY_FOR_SPEED = {"loader_workers", "devices", "accumulate", "compile"}


def train(config: TrainConfig) -> SweepSummary:
    """Train into `config.output`, resuming whatever is there, and summarise the checkpoints.

    Raises `MachineryError` if episodes are left pending. Calling it again resumes.
    """
    folder, plan, demo_plan = config.output, config.plan(), config.demo_plan()
    device = pick_device(config.device, config.trainer.devices)
    require_precision(device, "trainer.precision", config.trainer.precision)
    require_precision(device, "policy.precision", config.policy.precision)
    recipe = describe_recipe(config, demo_plan)
    with locked(folder), explaining_lack_of_memory():
        contents = (checkpoint_files.FOLDER, sweep_files.RUNS, run_files.SUMMARY)
        require_kind(folder, MANIFEST, contents)
        require_same_evaluation(config, plan)
        run_id, latest = _open_folder(folder, recipe)
        prepared = None
        if latest is None or latest.header.step < config.trainer.steps:
            require_variants([plan], config.pool_options())
            prepared = _prepare(config, demo_plan, recipe, latest)
        else:
            require_same_demos(config, latest)
        with tracking(config.logger, folder, run_id, recipe) as tracker:
            scoring = Scoring(config, plan, tracker)
            if prepared:
                with scoring.beside_training() as log_new_scores:
                    fit(
                        *prepared,
                        config.trainer,
                        folder=folder,
                        seed=config.seed,
                        device=device,
                        tracker=tracker,
                        log_every=config.logger.every,
                        resume_from=latest,
                        on_step=log_new_scores,
                    )
                    del prepared  # The rollouts can use the memory.
                    gc.collect()  # Lightning's trainer holds the demos in a reference cycle.
                    torch.cuda.empty_cache()
            return require_complete(scoring.finish())


@contextmanager
def explaining_lack_of_memory() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        raise InputError(
            f"The training ran out of memory ({one_line(error):.120}). Free some, raise "
            "trainer.accumulate, lower trainer.batch_size, or choose a smaller model."
        ) from error


def describe_recipe(config: TrainConfig, demo_plan: Plan) -> dict[str, Any]:
    """The settings that decide the weights."""
    return {
        "seed": config.seed,
        "benchmark": {"name": demo_plan.protocol.benchmark, **demo_plan.protocol.overrides},
        "tasks": [task.name for task in demo_plan.tasks],
        "data": config.data.model_dump(exclude={"path"}),
        "model": config.model.model_dump(),
        "trainer": config.trainer.model_dump(exclude=_ONLY_FOR_SPEED),
    }


def require_same_demos(config: TrainConfig, checkpoint: Checkpoint) -> None:
    """Compare the demos themselves. The recipe leaves out `data.path`, because demos may move."""
    if config.data.path is not None:
        plan = config.demo_plan()
        _select_demos(config, plan, get_demos(config, plan, try_simulator=False), checkpoint)


def _open_folder(folder: Path, recipe: dict[str, Any]) -> tuple[str, Checkpoint | None]:
    """Record the recipe, or check that it is unchanged. Return the wandb id and last checkpoint."""
    if paths := list_checkpoints(folder):
        manifest = read_manifest(folder / MANIFEST, FORMAT)
        latest = open_checkpoint(paths[-1])
        require_unchanged(folder, latest.header.recipe, recipe)
        return manifest["id"], latest
    # With no checkpoint there is nothing to lose, so a corrected command may reuse the folder.
    run_id = uuid.uuid4().hex[:12]
    edition = sweep_files.EDITION
    if (folder / MANIFEST).exists():
        edition = read_manifest(folder / MANIFEST, FORMAT).get("edition", 1)
    manifest = {"format": FORMAT, "edition": edition, "id": run_id, "recipe": recipe}
    write_json(folder / MANIFEST, manifest)
    return run_id, None


def _prepare(
    config: TrainConfig, demo_plan: Plan, recipe: dict[str, Any], latest: Checkpoint | None
) -> tuple[Model, Samples, Header]:
    """The model to train, new or from `latest`, with its samples and its checkpoints' header."""
    model_class, encoder = find_model(config.model), None
    if latest is None:  # A wrong name should fail now, and not after the demos are collected.
        model_class.download(config.model)
        torch.manual_seed(config.seed)
        encoder = load_encoder(config.model)
    store = get_demos(config, demo_plan)
    demos, trained_on = _select_demos(config, demo_plan, store, latest)
    samples = Samples(store, demos, config.model.chunk, config.data.padding)
    log.info("Training on %d of the %d demos in %s", len(demos), len(store.demos), store.folder)
    if latest is None:
        cameras = [camera["name"] for camera in store.manifest.protocol["cameras"]]
        model = model_class.untrained(config.model, encoder, cameras, samples, config.seed)
    else:
        log.info("Going on from %s", latest.path)
        model = latest.build()
    steps = config.trainer.steps
    header = Header(
        step=steps, final_step=steps, spec=model.spec, trained_on=trained_on, recipe=plain(recipe)
    )
    return model, samples, header


def _select_demos(
    config: TrainConfig, demo_plan: Plan, store: DemoStore, latest: Checkpoint | None
) -> tuple[list[PlacedDemo], TrainedOn]:
    """The store's demos to train on, which must be those that `latest` was trained on."""
    demos = choose_demos(store, [task.name for task in demo_plan.tasks], config.data.demos)
    keys = {demo.task_key for demo in demos}
    if missing := [
        name for task in demo_plan.tasks for name in task.subtasks or () if name not in keys
    ]:
        raise InputError(
            f"These demos have none of {counted(len(missing), 'subtask')}, such as {missing[0]}, "
            "so the probe would have no code for those. Train on more demos, as with "
            "data.demos=null."
        )
    trained_on = TrainedOn(
        protocol=store.manifest.protocol,
        renderer=store.manifest.simulator.get("renderer"),
        source=store.manifest.source["kind"],
        condition=store.manifest.source.get("condition"),
        demos=len(demos),
        fingerprint=fingerprint_demos(store, demos),
        # Scripted demos that are collected again on another machine differ in their last bits.
        checksum=store.checksum(demos) if config.data.path else None,
    )
    if latest is not None:
        stored = {"demos": latest.header.trained_on.fingerprint}
        require_unchanged(config.output, stored, {"demos": trained_on.fingerprint})
        if len({latest.header.trained_on.checksum, trained_on.checksum} - {None}) > 1:
            raise InputError(
                f"The demos in {config.data.path} have been edited since {config.output} was "
                "trained on them. Restore them, or choose another output folder."
            )
    return demos, trained_on
