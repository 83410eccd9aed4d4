import pytest
import torch

from probes import InputError
from probes.models.backbones import load_pretrained
from probes.models.checkpoint import list_checkpoints, open_checkpoint, read_content
from tests.helpers import SAMPLES


@pytest.mark.sims
@pytest.mark.parametrize("swiglu", [False, True])
@pytest.mark.parametrize("kind", ["Dinov2Model", "Dinov2ForImageClassification"])
def test_it_equals_the_installed_transformers(tmp_path, kind, swiglu):
    import transformers

    torch.manual_seed(0)
    shape = {"hidden_size": 48, "num_hidden_layers": 2, "image_size": 70, "use_swiglu_ffn": swiglu}
    theirs = getattr(transformers, kind)(transformers.Dinov2Config(**shape)).eval()
    for weight in theirs.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    theirs.save_pretrained(tmp_path)
    ours = load_pretrained(str(tmp_path), None, 28)
    assert "revision" not in ours.architecture
    for size in (28, 70):
        pixels = torch.randn(2, 3, size, size)
        expected = theirs.base_model(pixels).last_hidden_state
        torch.testing.assert_close(ours.network(pixels), expected, atol=1e-6, rtol=0)


def test_a_released_checkpoints_weights_keep_their_names_and_order():
    """The optimiser's state goes by the order."""
    path = list_checkpoints(SAMPLES / "format_1" / "training")[0]
    built = [f"probe.{name}" for name in open_checkpoint(path).build().state_dict()]
    assert built == list(read_content(path)["state_dict"])
    assert any("q_proj" in name for name in built)


@pytest.mark.parametrize("weights", [None, b"Not weights."])
def test_a_folder_with_no_usable_weights_is_refused(tmp_path, weights):
    (tmp_path / "config.json").write_text('{"model_type": "dinov2", "hidden_size": 12}')
    if weights:
        (tmp_path / "model.safetensors").write_bytes(weights)
    with pytest.raises(InputError, match=r"model\.backbone"):
        load_pretrained(str(tmp_path), 1, 28)
