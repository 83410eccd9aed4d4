import pytest
import torch

from probes import TrainConfig, load_config
from probes.training.augmentation import Augmentation

SIZE = 100
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.cuda),
]


def augmentation(*overrides, seed=0, step=0):
    config = load_config(
        TrainConfig, ["output=x", "trainer.augment=true", *(f"trainer.{o}" for o in overrides)]
    )
    return Augmentation(config.trainer, seed, step)


def coordinates(count, device="cpu"):
    """Images whose first two channels are each pixel's x and y."""
    ramp = (torch.arange(SIZE, device=device) + 0.5) / SIZE
    x, y = torch.meshgrid(ramp, ramp, indexing="xy")
    return torch.stack([x, y, x]).expand(count, -1, -1, -1)


@pytest.mark.parametrize("device", DEVICES)
def test_each_image_gets_a_crop_of_its_own_within_the_range(device):
    cropped = augmentation("noise_probability=0")(coordinates(400, device))
    assert cropped.device.type == device
    width, height = (cropped[:, :2, 75, 75] - cropped[:, :2, 25, 25]).T * 2
    area = width * height
    assert 0.85 - 1e-4 < area.min() < 0.86
    assert 0.98 < area.max() < 1 + 1e-4
    assert len(area.unique()) > 390
    assert 3 / 4 < (width / height).min() < 0.95 < 1.05 < (width / height).max() < 4 / 3
    centres = (cropped[:, :2, 49, 49] + cropped[:, :2, 50, 50]) / 2
    assert ((centres - 0.5).abs() + torch.stack([width, height], dim=1) / 2).max() < 0.5 + 1e-4


@pytest.mark.parametrize("device", DEVICES)
def test_a_quarter_of_the_images_get_a_small_patch_of_noise(device):
    noisy = augmentation()(torch.zeros(800, 3, SIZE, SIZE, device=device))
    areas = (noisy != 0).float().mean(dim=(1, 2, 3))
    assert (areas > 0).float().mean().item() == pytest.approx(0.25, abs=0.05)
    assert 0.007 < areas[areas > 0].min() < 0.015
    assert 0.045 < areas.max() < 0.056
    assert noisy[noisy != 0].std().item() == pytest.approx(1, abs=0.02)


def test_the_draws_follow_from_the_seed_and_step_alone_at_any_precision():
    first = augmentation(step=7)(coordinates(8))
    with torch.autocast("cpu", torch.bfloat16):
        assert torch.equal(augmentation(step=7)(coordinates(8)), first)
    assert not torch.equal(augmentation(step=8)(coordinates(8)), first)
    assert not torch.equal(augmentation(seed=1, step=7)(coordinates(8)), first)
