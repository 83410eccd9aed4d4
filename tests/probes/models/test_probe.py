import pytest
import torch
from transformers import AutoModel

from probes import InputError, TrainConfig, load_config
from probes.models.backbones import load_pretrained, rebuild
from probes.models.encoder import ImageEncoder
from probes.models.probe import Probe
from probes.models.spec import ProbeSpec, Scaling

DINOV2 = "facebook/dinov2-small"
UNSCALED = Scaling(mean=[0] * 4, std=[1] * 4)


def model_config(*overrides):
    return load_config(TrainConfig, ["output=x", *(f"model.{o}" for o in overrides)]).model


def make_encoder(config):
    return ImageEncoder(load_pretrained(config.backbone, config.layers, config.image_size), config)


def make_probe(*overrides):
    config = model_config("layers=1", *overrides)
    spec = ProbeSpec(
        config=config,
        architecture=None,
        cameras=["a"],
        tasks=["push", "pull"],
        proprioception=UNSCALED,
        actions=UNSCALED,
    )
    return Probe(spec, make_encoder(config) if config.image else None)


def frames(seed, size=112, count=2):
    generator = torch.Generator().manual_seed(seed)
    return torch.randint(256, (count, size, size, 3), dtype=torch.uint8, generator=generator)


@pytest.fixture(scope="module")
def upstream():
    return AutoModel.from_pretrained(DINOV2).requires_grad_(False)


def standardised(batch):
    mean, std = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
    return ((batch / 255 - mean) / std).permute(0, 3, 1, 2)


def test_the_cls_feature_is_pretrained_dinov2s_at_length_one_for_each_camera(upstream):
    features = make_encoder(model_config("feature=cls", "layers=null"))([frames(0), frames(1)])
    for camera in (0, 1):
        token = upstream(standardised(frames(camera))).pooler_output
        torch.testing.assert_close(
            features[:, camera], token / token.norm(dim=1, keepdim=True), atol=1e-4, rtol=0
        )


def test_patch_features_come_from_the_last_block_that_is_kept(upstream):
    hidden = upstream(standardised(frames(0)), output_hidden_states=True).hidden_states[3]
    features = make_encoder(model_config("layers=3"))([frames(0)])
    torch.testing.assert_close(features, upstream.layernorm(hidden)[:, 1:], atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("name", "size", "shape"),
    [
        ("resnet18", 64, (4, 512)),
        ("vit_tiny_patch16_224", 64, (16, 192)),
        ("swin_tiny_patch4_window7_224", 224, (49, 768)),
    ],
)
def test_timm_backbones_of_each_layout_give_patches(name, size, shape):
    backbone = rebuild({"library": "timm", "name": name, "mean": [0] * 3, "std": [1] * 3}, size)
    encoder = ImageEncoder(backbone, model_config(f"image_size={size}"))
    assert encoder([frames(0, size=50)]).shape == (2, *shape)


def test_an_architecture_cannot_name_something_to_fetch():
    with pytest.raises(InputError, match="timm has no model"):
        rebuild({"library": "timm", "name": "hf-hub:someone/model"}, 64)
    architecture = load_pretrained(DINOV2, 1, 112).architecture
    architecture["config"]["_attn_implementation"] = "someone/kernel"
    assert rebuild(architecture, 112).network.config._attn_implementation == "sdpa"


@pytest.mark.parametrize("missing", [None, "image", "task_code", "proprioception"])
def test_each_input_matters_unless_it_is_turned_off(missing):
    probe = make_probe(*([f"{missing}=false"] if missing else []))
    inputs = {
        "image": [frames(0)],
        "task_code": torch.tensor([0, 0]),
        "proprioception": torch.zeros(2, 4),
    }
    others = {
        "image": [frames(1)],
        "task_code": torch.tensor([1, 1]),
        "proprioception": torch.ones(2, 4),
    }
    actions = probe.predict(*inputs.values())
    assert actions.shape == (2, 8, 4)
    for name, other in others.items():
        assert torch.equal(probe.predict(*{**inputs, name: other}.values()), actions) == (
            name == missing
        )


def test_an_unknown_instruction_is_an_error_that_names_it():
    spec = make_probe("image=false").spec
    assert spec.task_index("pull") == 1
    with pytest.raises(InputError, match="no code for 'Pull'"):
        spec.task_index("Pull")


def test_a_task_code_can_be_left_untrained():
    assert not make_probe("image=false", "train_task_code=false").task_codes.weight.requires_grad
