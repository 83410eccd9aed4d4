import numpy as np
import pytest
import torch

from probes import InputError, TrainConfig, load_config
from probes.models.batch import Noise
from probes.models.checkpoint import read_content, write_content
from probes.models.heads import head_names
from probes.models.probe import Probe
from probes.models.spec import LossConfig, ProbeConfig


@pytest.mark.parametrize("missing", [None, "image", "task_code", "proprioception"])
def test_each_input_matters_unless_it_is_turned_off(make_model, make_batch, missing):
    probe, batch = make_model(*([f"{missing}=false"] if missing else [])), make_batch()
    altered = {
        "image": make_batch(image_seed=1),
        "task_code": batch._replace(task_keys=["pull"] * 2),
        "proprioception": batch._replace(proprioception=torch.ones(2, 4)),
    }
    actions = probe.sample_actions(batch)
    assert actions.shape == (2, 4, 4)
    for name, other in altered.items():
        assert torch.equal(probe.sample_actions(other), actions) == (name == missing)


@pytest.mark.parametrize("per_task", ["false", "true"])
def test_a_probe_ignores_the_sentence_and_names_an_unknown_task(make_model, make_batch, per_task):
    probe, batch = make_model(f"per_task={per_task}"), make_batch()
    reworded = batch._replace(instructions=["shove"] * 2)
    assert not probe.reads_language
    assert torch.equal(probe.sample_actions(reworded), probe.sample_actions(batch))
    with pytest.raises(InputError, match="'Pull'"):
        probe.sample_actions(make_batch(sentence="Pull"))


def test_image_dropout_acts_only_in_training_and_follows_the_seeds(make_model, make_batch):
    plain, dropping, batch = make_model(), make_model("image_dropout=0.5"), make_batch()

    def loss(model, seeds):
        config = LossConfig(loss="mse", smooth_l1_beta=0)
        return model.compute_loss(
            batch._replace(seeds=np.array(seeds)), torch.ones(2, 4, 4), config
        )

    assert torch.equal(dropping.sample_actions(batch), plain.sample_actions(batch))
    assert loss(dropping, [1, 2]) == loss(dropping, [1, 2]) != loss(dropping, [3, 4])
    assert loss(plain, [1, 2]) == loss(plain, [3, 4])


def test_a_task_code_can_be_left_untrained(make_model):
    assert not make_model("train_task_code=false").task_codes.weight.requires_grad


def test_a_model_cannot_inherit_whether_it_reads_language():
    with pytest.raises(TypeError, match="reads_language"):
        type("Silent", (Probe,), {})


def test_a_rows_noise_follows_from_its_seed_and_step_alone(make_batch):
    def draws(seeds, steps):
        noise = Noise(make_batch()._replace(seeds=np.array(seeds), steps=np.array(steps)))
        return torch.cat([noise.normal(3), noise.normal(3), noise.uniform(3)], dim=1)

    rows = draws([7, 2**63 - 1, 7], [0, 0, 4])
    assert torch.equal(draws([7], [4])[0], rows[2])
    assert len(rows.unique()) == rows.numel()


@pytest.mark.parametrize("head", head_names())
def test_every_head_trains_all_its_weights_and_repeats_its_actions(make_model, make_batch, head):
    model, batch = make_model(f"head={head}"), make_batch(size=8)
    config = LossConfig(loss="mse", smooth_l1_beta=0)
    model.compute_loss(batch, torch.ones(8, 4, 4), config).backward()
    assert all(p.grad.any() for p in model.parameters() if p.requires_grad)
    assert torch.equal(model.sample_actions(batch), model.sample_actions(batch))


def test_keys_that_older_records_lack_are_optional_and_not_recorded():
    config = load_config(TrainConfig, ["output=x"]).model
    recorded = config.model_dump()
    assert not recorded.keys() & {"head", "head_settings", "language"}
    assert ProbeConfig.model_validate(recorded) == config


@pytest.mark.parametrize(
    ("override", "named"),
    [("model.head=os.path", "mlp"), ("model.head_settings={steps:3}", "head_settings.steps")],
)
def test_an_unknown_head_or_head_setting_is_refused(cli, override, named):
    assert named in cli("train", override, "output=x").refusal


def test_a_checkpoint_cannot_name_a_module_to_import(tmp_path, cli, checkpoint):
    content = read_content(checkpoint)
    content["spec"]["config"]["head"] = "..probe"
    write_content(path := tmp_path / "edited.ckpt", content)
    assert "config.head" in cli("eval", f"checkpoint={path}", f"output={tmp_path / 'x'}").refusal
