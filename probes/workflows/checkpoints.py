"""Finding a checkpoint, and evaluating it into a run folder."""

import logging
from os import PathLike
from pathlib import Path
from typing import Any

from probes.envs import InputError
from probes.models.checkpoint import Checkpoint, list_checkpoints, open_checkpoint
from probes.models.devices import describe_device, pick_device
from probes.policies.checkpoint import CheckpointPolicy
from probes.records import run as run_files
from probes.rollout.plan import Plan
from probes.system.files import differences
from probes.system.paths import expand_home
from probes.workflows.config import EvalConfig, ServeCheckpointConfig
from probes.workflows.job_config import Evaluation
from probes.workflows.runs import RunJob

log = logging.getLogger(__name__)


def load_policy(checkpoint: str | PathLike[str], device: str) -> CheckpointPolicy:
    path = expand_home(checkpoint)
    found = final_checkpoint(path) if path.is_dir() else open_checkpoint(path)
    return CheckpointPolicy(found, pick_device(device))


def find_final(config: EvalConfig | ServeCheckpointConfig) -> Checkpoint:
    """`config.checkpoint`, or else the final checkpoint of the training in `config.run`."""
    if config.run is None:
        assert config.checkpoint is not None
        return open_checkpoint(config.checkpoint)
    return final_checkpoint(config.run)


def final_checkpoint(training: Path) -> Checkpoint:
    last = open_checkpoint(checkpoints_in(training)[-1])
    if last.header.step < last.header.final_step:
        raise InputError(f"{training} has not finished training. Finish it, or give checkpoint=.")
    return last


def checkpoints_in(training: Path) -> list[Path]:
    if paths := list_checkpoints(training):
        return paths
    raise InputError(
        f"Found no checkpoints in {training}. Give run= a folder that `manipaudit train` wrote, "
        "or checkpoint= a file."
    )


def checkpoint_job(config: Evaluation, plan: Plan, checkpoint: Checkpoint, folder: Path) -> RunJob:
    policy = checkpoint_policy(config, checkpoint)
    name = policy.device.type if config.cluster else describe_device(policy.device)
    return RunJob(folder, plan, [policy], config, name)


def checkpoint_policy(config: Evaluation, checkpoint: Checkpoint) -> CheckpointPolicy:
    """On a cluster, only the nodes need the device."""
    return CheckpointPolicy(
        checkpoint,
        pick_device(config.device, count=0 if config.cluster else 1),
        exact=config.exact,
        chunk=config.policy.chunk,
        batch_size=config.policy.batch_size,
        precision=config.policy.precision,
        compiled=config.policy.compile,
    )


def warn_of_other_rendering(checkpoint: Checkpoint, folder: Path) -> None:
    demos = checkpoint.header.trained_on
    if not checkpoint.header.spec.cameras or demos.renderer is None:
        return

    def rendering(protocol: dict[str, Any], renderer: dict[str, Any]) -> dict[str, Any]:
        kind = {key: renderer[key] for key in ("backend", "software")}
        return {"cameras": protocol["cameras"], "settings": protocol["settings"], "renderer": kind}

    run = run_files.read_run(folder).record
    protocol = run.protocol.model_dump()
    protocol["settings"] |= checkpoint.header.recipe["data"].get("rendering", {})  # Deliberate.
    changes = differences(
        rendering(demos.protocol, demos.renderer),
        rendering(protocol, run.environment["renderer"]),
    )
    if changes:
        log.warning(
            "The frames differ from the demos', which can lower the score: %s", "; ".join(changes)
        )
