import pytest
import torch

from probes import InputError, TrainConfig, load_config
from probes.models.backbones import rebuild
from probes.models.checkpoint import list_checkpoints, open_checkpoint
from probes.models.encoder import ImageEncoder, load_encoder
from tests.helpers import SAMPLES

DINOV2 = "facebook/dinov2-small"


def model_config(*overrides):
    return load_config(TrainConfig, ["output=x", *(f"model.{o}" for o in overrides)]).model


def frames(seed, size=112, count=2):
    generator = torch.Generator().manual_seed(seed)
    return torch.randint(256, (count, size, size, 3), dtype=torch.uint8, generator=generator)


@pytest.fixture(scope="module")
def upstream():
    from transformers import AutoModel

    return AutoModel.from_pretrained(DINOV2).requires_grad_(False)


def standardised(batch):
    mean, std = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
    return ((batch / 255 - mean) / std).permute(0, 3, 1, 2)


@pytest.mark.sims
def test_the_cls_feature_is_pretrained_dinov2s_at_length_one_for_each_camera(upstream):
    features = load_encoder(model_config("feature=cls", "layers=null"))([frames(0), frames(1)])
    for camera in (0, 1):
        token = upstream(standardised(frames(camera))).pooler_output
        torch.testing.assert_close(
            features[:, camera], token / token.norm(dim=1, keepdim=True), atol=1e-4, rtol=0
        )


@pytest.mark.sims
def test_patch_features_come_from_the_last_block_that_is_kept(upstream):
    hidden = upstream(standardised(frames(0)), output_hidden_states=True).hidden_states[3]
    features = load_encoder(model_config("layers=3"))([frames(0)])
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
    with pytest.raises(InputError, match="hf-hub:someone/model"):
        rebuild({"library": "timm", "name": "hf-hub:someone/model"}, 64)
    path = list_checkpoints(SAMPLES / "format_1" / "training")[0]
    architecture = open_checkpoint(path).header.spec.architecture
    architecture["config"]["_attn_implementation"] = "someone/kernel"
    patches = rebuild(architecture, 112).patches(torch.zeros(1, 3, 112, 112))
    assert patches.shape[1] == (112 // architecture["config"]["patch_size"]) ** 2


def test_the_tiny_backbone_finds_each_colour():
    frame = torch.zeros(1, 32, 32, 3, dtype=torch.uint8)
    frame[0, 0, 31, 0] = frame[0, 31, 0, 1] = frame[0, 31, 31, 2] = 255
    config = load_config(TrainConfig, ["benchmark=toy", "output=x"]).model
    places = load_encoder(config)([frame])[0, :, :2]
    torch.testing.assert_close(places, torch.tensor([[4.0, -4], [-4, 4], [4, 4]]), atol=0.1, rtol=0)
