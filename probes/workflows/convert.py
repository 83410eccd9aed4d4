"""Converting one of the paper's published checkpoints into one of ours."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from probes.envs import InputError
from probes.models import backbones
from probes.models.checkpoint import Header, TrainedOn, hash_weights, write_model
from probes.models.encoder import ImageEncoder
from probes.models.paper_checkpoint import PaperCheckpoint, read_paper_checkpoint, renamed_weights
from probes.models.probe import Probe
from probes.models.spec import ProbeSpec, Scaling
from probes.system.errors import one_line
from probes.system.files import plain
from probes.workflows.config import TrainConfig
from probes.workflows.train import describe_recipe

SOURCE = "the paper's published checkpoint"

_LIBERO_SUITES = ("libero_spatial", "libero_object", "libero_goal", "libero_10")
_WIDTHS = {"dinov2_vits14": 384, "dinov2_vitb14": 768}


@dataclass(frozen=True)
class Converted:
    path: str
    benchmark: str
    step: int


def convert(source: Path, output: Path, load_recipe: Callable[[str], TrainConfig]) -> Converted:
    """`load_recipe` composes the experiment that is named after a benchmark."""
    if output.exists():
        raise InputError(f"{output} exists. Give another --output.")
    paper = read_paper_checkpoint(source)
    config = load_recipe(_benchmark_of(paper, source))
    _require_published_settings(paper, config, source)
    try:
        probe = _build(paper, config)
    except (KeyError, RuntimeError, ValueError) as error:
        raise InputError(
            f"The weights in {source} do not fit the paper's model ({one_line(error):.200})."
        ) from error
    plan = config.demo_plan()
    trained_on = TrainedOn(
        protocol=plain(plan.protocol),
        renderer=None,
        source=SOURCE,
        demos=0,  # The file does not say.
        fingerprint=hash_weights({}, paper.action_mean.tolist())[:16],
    )
    header = Header(
        step=paper.step,
        final_step=max(paper.step, config.trainer.steps),
        spec=probe.spec,
        trained_on=trained_on,
        recipe=plain(describe_recipe(config, plan)),
    )
    write_model(output, header, probe)
    return Converted(str(output), plan.protocol.benchmark, paper.step)


def _benchmark_of(paper: PaperCheckpoint, source: Path) -> str:
    if (suite := paper.cfg.get("task_suite")) in _LIBERO_SUITES:
        return str(suite)
    if split := re.search(r"task_(D|ABC|ABCD)_D", str(paper.cfg.get("dataset_root"))):
        return f"calvin_{split[1].lower()}_d"
    raise InputError(f"{source} does not say which LIBERO suite or CALVIN split it was trained on.")


def _require_published_settings(paper: PaperCheckpoint, config: TrainConfig, source: Path) -> None:
    """These change the actions or the protocol, and would not show in the weights' shapes."""
    is_libero = config.benchmark.name in _LIBERO_SUITES
    norm = "imagenet" if is_libero else "clip"
    # For each key: what the paper's code assumes without it, and what the published files have.
    expected: dict[str, tuple[Any, Any]] = {
        "image_norm": (norm, norm),
        "replan_steps": (None, config.model.chunk),
        "action_space": ("rel", "rel"),
        **({"flip_images": (False, True), "seed": (None, config.seed)} if is_libero else {}),
    }
    for key, (default, wanted) in expected.items():
        if (value := paper.cfg.get(key, default)) != wanted:
            raise InputError(
                f"{source} has {key}={value!r:.40}, where the published checkpoints of "
                f"{config.benchmark.name} have {wanted!r}. Only those can be converted."
            )


def _build(paper: PaperCheckpoint, config: TrainConfig) -> Probe:
    protocol, model = config.plan().protocol, config.model
    mean, std = paper.action_mean.tolist(), paper.action_std.tolist()
    if model.gripper_by_sign:
        mean[-1], std[-1] = 0, 1
    values = len(protocol.proprioception)
    architecture = backbones.dinov2_architecture(
        _WIDTHS[paper.cfg.get("dino_model", "dinov2_vitb14")]
    )
    spec = ProbeSpec(
        config=model,
        architecture=architecture,
        cameras=[camera.name for camera in protocol.cameras],
        tasks=paper.task_vocab or [protocol.key_of(task) for task in protocol.tasks],
        proprioception=Scaling(mean=[0.0] * values, std=[1.0] * values),
        actions=Scaling(mean=mean, std=std),
    )
    probe = Probe(spec, ImageEncoder(backbones.rebuild(architecture, model.image_size), model))
    probe.load_state_dict(renamed_weights(paper.model, model.proprioception))
    return probe
