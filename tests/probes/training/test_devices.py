"""The GPU path, as far as a CPU can test it: DDP, compiling, bf16 and where tensors are."""

import shutil

import numpy as np
import psutil
import pytest
import timm
import torch
from torch._subclasses.fake_tensor import FakeTensorMode

from probes import TrainConfig, load_config
from probes.models.batch import Batch
from probes.models.checkpoint import list_checkpoints, open_checkpoint
from probes.models.devices import float32_arithmetic
from probes.models.encoder import load_encoder
from probes.models.heads import head_names
from probes.models.probe import Probe
from probes.training import datamodule
from probes.training.augmentation import Augmentation
from probes.training.batches import Shard
from probes.training.module import ProbeModule
from probes.training.ranks import Rank
from tests.helpers import QUICK, is_gone, running, wait_until

TUNED = [
    *QUICK,
    *("episodes=1", "benchmark.horizon=8", "videos=0", "workers=1", "logger.mode=disabled"),
    *("model.frozen=false", "trainer.augment=true", "trainer.batch_size=8"),
    *("trainer.steps=6", "trainer.checkpoint_every=3"),
]
DINOV2 = ["model.backbone=facebook/dinov2-small", "model.layers=1", "model.image_size=56"]


def weights(path):
    return torch.cat([w.flatten() for w in torch.load(path, "cpu")["state_dict"].values()])


def assert_trained_alike(one, other):
    """Adam magnifies rounding where a gradient is near 0, so this goes by the whole update."""
    early, late = map(weights, list_checkpoints(one))
    assert (weights(list_checkpoints(other)[-1]) - late).norm() < 0.02 * (late - early).norm()


@pytest.mark.parametrize(
    ("device", "model"),
    [
        ("cpu", ["trainer.accumulate=2"]),
        # Its mask token gets no gradient, which DDP must allow.
        pytest.param("cpu", DINOV2, marks=pytest.mark.sims),
        pytest.param("cuda", ["trainer.accumulate=2"], marks=pytest.mark.cuda(gpus=2)),
    ],
)
@pytest.mark.sims
def test_two_processes_share_the_batch_and_write_one_set_of_checkpoints(
    tmp_path, cli, device, model
):
    for devices in (1, 2):
        settings = [*model, f"device={device}", f"trainer.devices={devices}"]
        ran = cli("train", *TUNED, *settings, f"output={tmp_path / str(devices)}")
        assert ran.status == 0, ran.err
    names = sorted(path.name for path in (tmp_path / "2" / "checkpoints").iterdir())
    assert names == ["step_0000003.ckpt", "step_0000006.ckpt"]
    assert_trained_alike(tmp_path / "1", tmp_path / "2")
    assert not torch.distributed.is_initialized()


@pytest.mark.slow
def test_a_lost_process_stops_the_training_which_then_goes_on(tmp_path, cli):
    command = ["train", *TUNED, "model.image=false", "trainer.devices=2", "device=cpu"]
    command += ["trainer.steps=600", "trainer.checkpoint_every=100", f"output={tmp_path}"]
    with running(*command) as process:
        wait_until(lambda: list_checkpoints(tmp_path))
        (second,) = (p for p in process.children() if "probes.system.children" in str(p.cmdline()))
        listening = [c.laddr.ip for p in (process, second) for c in p.net_connections()]
        second.kill()
        _, errors = process.communicate(timeout=120)
    assert set(listening) == {"127.0.0.1"}
    assert process.returncode == 1
    assert "process 1" in errors
    assert "status -9" in errors
    ran = cli(*command)
    assert ran.status == 0
    assert ".ckpt" in ran.err
    assert all(is_gone(p) for p in psutil.Process().children() if "children" in str(p.cmdline()))


@pytest.mark.slow
def test_sigterm_ends_every_process(tmp_path):
    command = ["train", *TUNED, "trainer.devices=2", "device=cpu", "trainer.steps=1000000"]
    with running(*command, "trainer.checkpoint_every=10", f"output={tmp_path}") as process:
        wait_until(lambda: list_checkpoints(tmp_path))
        children = process.children(recursive=True)
        process.terminate()
        _, errors = process.communicate(timeout=60)
    assert process.returncode == 130, errors
    wait_until(lambda: all(map(is_gone, children)), seconds=20)


def test_sharing_batch_statistics_between_gpus_keeps_a_timm_network_as_it_is():
    network, pixels = timm.create_model("mobilenetv3_small_050").eval(), torch.rand(1, 3, 32, 32)
    before = network(pixels)
    Rank(Shard(0, 2), torch.device("cuda", 0)).prepare(network)
    assert any(isinstance(module, torch.nn.SyncBatchNorm) for module in network.modules())
    torch.testing.assert_close(network.eval()(pixels), before, rtol=1e-5, atol=0)


def test_a_batch_that_the_devices_cannot_share_is_refused(cli):
    assert "batch_size" in cli("train", "trainer.devices=3", "output=x").refusal


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_accumulating_trains_to_the_same_weights_and_may_change_on_resuming(tmp_path, cli, device):
    command = ["train", *TUNED, "model.head=flow", "model.image_dropout=0.2", f"device={device}"]
    for passes in (1, 4):
        ran = cli(*command, f"trainer.accumulate={passes}", f"output={tmp_path / str(passes)}")
        assert ran.status == 0, ran.err
    assert_trained_alike(tmp_path / "1", tmp_path / "4")
    assert cli(*command, "trainer.accumulate=2", f"output={tmp_path / '4'}").status == 0
    assert "accumulate" in cli(*command, "trainer.accumulate=3", "output=x").refusal


@pytest.mark.parametrize("key", ["trainer.precision", "policy.precision"])
def test_tf32_is_refused_on_a_cpu(tmp_path, cli, no_simulator, key):
    assert key in cli("train", *TUNED, f"{key}=tf32", "device=cpu", f"output={tmp_path}").refusal


@pytest.mark.cuda
def test_tf32_trains_and_acts_and_is_off_afterwards(tmp_path, cli):
    settings = ["trainer.precision=tf32", "policy.precision=tf32", f"output={tmp_path}"]
    assert cli("train", *TUNED, *settings).status == 0
    matrix = torch.randn(512, 512, device="cuda")
    with float32_arithmetic(tf32=True):
        coarse = matrix @ matrix
    assert 1e-3 < (coarse - matrix @ matrix).abs().max() < 1


def test_loader_workers_that_shared_memory_cannot_hold_are_left_out(tmp_path, cli, monkeypatch):
    """A batch of 8 toy frames takes 25 kB, and a worker has three under way."""
    used, load = [], datamodule.DataLoader
    usage = shutil.disk_usage(tmp_path)._replace(free=70_000)
    monkeypatch.setattr(datamodule, "SHARED_MEMORY", tmp_path)
    monkeypatch.setattr(datamodule.shutil, "disk_usage", lambda _: usage)
    monkeypatch.setattr(
        datamodule, "DataLoader", lambda *a, **k: used.append(k["num_workers"]) or load(*a, **k)
    )
    ran = cli("train", *TUNED, "trainer.loader_workers=2", f"output={tmp_path}")
    assert (ran.status, used) == (0, [0])
    assert "--shm-size" in ran.err


def test_the_ranks_augment_as_one_process_would():
    settings = ["output=x", "trainer.augment=true", "trainer.noise_probability=0.7"]
    config = load_config(TrainConfig, settings).trainer
    pixels = torch.rand(6, 3, 16, 16)
    parts = [Augmentation(config, 1, 2, Shard(r, 3))(pixels[2 * r :][:2]) for r in range(3)]
    torch.testing.assert_close(torch.cat(parts), Augmentation(config, 1, 2)(pixels))


@pytest.mark.parametrize(
    "device",
    [pytest.param("cpu", marks=pytest.mark.slow), pytest.param("cuda", marks=pytest.mark.cuda)],
)
def test_a_compiled_encoder_trains_to_the_same_weights(tmp_path, cli, device):
    graphs = torch._dynamo.utils.counters["stats"]["unique_graphs"]
    for compiled in ("false", "true"):
        settings = [f"device={device}", f"trainer.compile={compiled}"]
        assert cli("train", *TUNED, *settings, f"output={tmp_path / compiled}").status == 0
    assert torch._dynamo.utils.counters["stats"]["unique_graphs"] == graphs + 1
    assert_trained_alike(tmp_path / "false", tmp_path / "true")


@pytest.mark.filterwarnings("ignore:.*CUDA is not available", "ignore:.*self.log")
@pytest.mark.parametrize("head", head_names())
def test_every_tensor_of_a_step_and_of_a_prediction_is_on_the_models_device(
    checkpoint, monkeypatch, head
):
    """Fake tensors refuse to mix devices, as real ones would."""
    generator = torch.Generator()  # One on a GPU would need its driver.
    monkeypatch.setattr(torch, "Generator", lambda device: device.type == "cuda" and generator)
    config = load_config(TrainConfig, [*TUNED, f"model.head={head}", "output=x"])
    spec = open_checkpoint(checkpoint).header.spec.model_copy(update={"config": config.model})
    probe = Probe(spec, load_encoder(config.model))
    torch.__future__.set_overwrite_module_params_on_conversion(True)
    try:
        with FakeTensorMode(allow_non_fake_inputs=True) as mode, torch.no_grad():
            probe._apply(lambda tensor: mode.from_tensor(tensor).to("cuda"))
            frames = torch.zeros(2, 128, 128, 3, dtype=torch.uint8, device="cuda")
            state, actions = torch.zeros(2, 4, device="cuda"), torch.zeros(2, 4, 4, device="cuda")
            batch = Batch([frames], state, spec.tasks, spec.tasks, np.arange(2), np.arange(2))
            loss = ProbeModule(probe, config.trainer, seed=0).training_step([(batch, actions)], 0)
            predicted = probe.sample_actions(batch)
            on_the_cpu = torch.from_numpy(np.zeros((2, 4), "f"))
            with pytest.raises(RuntimeError, match="on the same device"):
                probe.sample_actions(batch._replace(proprioception=on_the_cpu))
    finally:
        torch.__future__.set_overwrite_module_params_on_conversion(False)
    assert (loss.device.type, predicted.device.type, predicted.shape) == ("cuda", "cuda", (2, 4, 4))
