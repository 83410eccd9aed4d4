"""Checkpoints in the layout of the paper's code, with made-up weights of a one-block ViT."""

import numpy as np
import pytest
import torch

from envs import find_benchmark
from probes.models import backbones
from probes.models.checkpoint import open_checkpoint

WIDTH = 64
LAYERS = {
    "visual_encoder.patch_embed.proj": (WIDTH, 3, 14, 14),
    **{f"visual_encoder.{name}": (WIDTH,) for name in ("norm", "blocks.0.norm1", "blocks.0.norm2")},
    "visual_encoder.blocks.0.attn.qkv": (3 * WIDTH, WIDTH),
    "visual_encoder.blocks.0.attn.proj": (WIDTH, WIDTH),
    "visual_encoder.blocks.0.mlp.fc1": (4 * WIDTH, WIDTH),
    "visual_encoder.blocks.0.mlp.fc2": (WIDTH, 4 * WIDTH),
    "proprio_encoder.0": (64, 8),
    "proprio_encoder.2": (64, 64),
    "action_head.0": (512, 2 * WIDTH + 64 + 32),
    "action_head.2": (512, 512),
    "action_head.4": (105, 512),
}
SHAPES = {
    **{f"{name}.weight": shape for name, shape in LAYERS.items()},
    **{f"{name}.bias": shape[:1] for name, shape in LAYERS.items()},
    **{f"visual_encoder.blocks.0.ls{i}.gamma": (WIDTH,) for i in (1, 2)},
    "visual_encoder.cls_token": (1, 1, WIDTH),
    "visual_encoder.mask_token": (1, WIDTH),
    "visual_encoder.pos_embed": (1, 1 + 37**2, WIDTH),
    "task_embedding.weight": (10, 32),
    **dict.fromkeys(("mean", "std"), (1, 3, 1, 1)),
}


@pytest.fixture
def convert(cli, tmp_path, monkeypatch):
    architecture = backbones.dinov2_architecture(WIDTH)
    architecture["config"]["num_hidden_layers"] = 1
    monkeypatch.setattr(backbones, "dinov2_architecture", lambda _: architecture)

    def run(weights, **changes):
        cfg = {"task_suite": "libero_spatial", "flip_images": True, "seed": 3, "replan_steps": 15}
        statistics = {"action_mean": np.arange(7, dtype="f4"), "action_std": np.ones(7, "f4")}
        content = {"step": 13425, "cfg": cfg | changes, "model": weights, **statistics}
        torch.save(content, tmp_path / "step13425.pt")
        return cli("convert", tmp_path / "step13425.pt", "--output", tmp_path / "a.ckpt", "--json")

    return run


def made_up():
    return {name: torch.randn(shape) for name, shape in SHAPES.items()}


def test_the_weights_keep_their_meaning_and_the_recipe_its_protocol(convert, tmp_path):
    weights = made_up()
    assert convert(weights).json["benchmark"] == "libero_spatial"
    checkpoint = open_checkpoint(tmp_path / "a.ckpt")
    probe, protocol = checkpoint.build(), find_benchmark("libero_spatial").protocol
    assert checkpoint.header.recipe["benchmark"] == {
        "name": "libero_spatial",
        "protocol": "paper",
        "seed": 3,
    }
    assert probe.spec.tasks == [task.instruction for task in protocol.tasks]
    assert probe.spec.actions.mean == list(range(7))
    attention = probe.encoder.backbone.network.encoder.layer[0].attention
    fused = weights["visual_encoder.blocks.0.attn.qkv.weight"]
    assert torch.equal(attention.k_proj.weight, fused[WIDTH : 2 * WIDTH])
    images, state, code = torch.randn(2 * WIDTH), torch.randn(64), torch.randn(32)
    theirs = weights["action_head.0.weight"] @ torch.cat([images, state, code])
    ours = probe.head[0].weight @ torch.cat([images, code, state])
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)


def test_positions_are_sampled_with_the_offset_of_dinov2s_own_code(convert, tmp_path):
    weights = made_up()
    weights["visual_encoder.pos_embed"][0, 1:, 0] = torch.arange(37.0).repeat(37)
    convert(weights)
    embeddings = open_checkpoint(tmp_path / "a.ckpt").build().encoder.backbone.network.embeddings
    columns = embeddings.positions(16)[0, 1:17, 0]
    # Without the offset, the last column would be sampled at 35.34.
    assert columns[-1].item() == pytest.approx(15.5 * 37 / 16.1 - 0.5, abs=0.06)


def test_another_model_is_refused_and_nothing_is_written(convert, tmp_path):
    assert "flip_images=False" in convert(made_up(), flip_images=False).refusal
    assert "suite" in convert(made_up(), task_suite="libero_90").refusal
    assert "do not fit" in convert(made_up() | {"action_head.4.bias": torch.zeros(3)}).refusal
    assert "more than tensors" in convert(made_up(), hook=print).refusal
    assert not (tmp_path / "a.ckpt").exists()
