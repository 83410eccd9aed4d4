from contextlib import ExitStack
from operator import attrgetter

import numpy as np
import pytest
import torch

from envs import Observation
from probes import MachineryError, Request, TrainConfig, load_config, train
from probes.models.checkpoint import list_checkpoints, open_checkpoint
from probes.models.devices import float32_arithmetic
from probes.models.probe import Probe
from probes.policies.checkpoint import CheckpointPolicy
from tests.helpers import QUICK

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """With neither wandb nor av, which a GPU node may lack."""
    folder = tmp_path_factory.mktemp("trained")
    train(load_config(TrainConfig, [*QUICK, "videos=0", "episodes=1", f"output={folder}"]))
    return folder


@pytest.fixture
def checkpoint(trained):
    return list_checkpoints(trained)[-1]


def request(seed):
    rng = np.random.default_rng(seed)
    image = rng.integers(256, size=(32, 32, 3), dtype=np.uint8)
    seen = Observation({"top": image}, rng.random(4, np.float32), "", "touch the red block")
    return Request(seen, handle=str(seed), seed=seed, step=0)


def act(checkpoint, device, *batches, **options):
    policy = CheckpointPolicy(open_checkpoint(checkpoint), torch.device(device), **options)
    policy.open()
    try:
        return [[reply.actions for reply in policy.act([*map(request, b)])] for b in batches]
    finally:
        policy.close()


@pytest.mark.parametrize("device", DEVICES)
def test_exact_actions_do_not_depend_on_the_rest_of_the_batch(checkpoint, device):
    threads = torch.get_num_threads()
    alone, pair, full = act(
        checkpoint, device, [0], [1, 0], [2, 3, 4, 1, 0], exact=True, batch_size=5
    )
    assert np.array_equal(alone[0], pair[1])
    assert np.array_equal(alone[0], full[4])
    assert not np.array_equal(pair[0], pair[1])
    assert torch.get_num_threads() == threads


def test_running_out_of_memory_is_not_the_policys_error(checkpoint, monkeypatch):
    monkeypatch.setattr(Probe, "sample_actions", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(MachineryError, match="allocate"):
        act(checkpoint, "cpu", [0])


@pytest.mark.cuda
@pytest.mark.parametrize("frozen", ["true", "false"])
def test_training_takes_the_gpu_and_its_checkpoint_runs_on_a_cpu(tmp_path, cli, frozen):
    assert (
        cli("train", *QUICK, "videos=0", f"model.frozen={frozen}", f"output={tmp_path}").status == 0
    )
    assert torch.cuda.get_device_name() in (tmp_path / "runs/step_0000020/run.json").read_text()
    path = tmp_path / "checkpoints" / "step_0000020.ckpt"
    on_cpu, on_gpu = (act(path, device, [0], exact=True) for device in ("cpu", "cuda"))
    np.testing.assert_allclose(on_cpu, on_gpu, atol=1e-3)


@pytest.mark.parametrize("device", DEVICES)
def test_bf16_is_near_fp32_and_leaves_the_actions_their_resolution(checkpoint, device):
    ((full,),), ((half,),) = (act(checkpoint, device, [0], precision=p) for p in ("fp32", "bf16"))
    assert 0 < np.abs(half - full).max() < 0.02
    assert half.dtype == np.float32
    assert not np.array_equal(half, torch.from_numpy(half).bfloat16().float())


@pytest.mark.sims  # It needs a C++ compiler.
@pytest.mark.parametrize("device", DEVICES)
def test_batches_of_2_to_4_and_all_checkpoints_share_one_compiled_graph(trained, device):
    counted, batches = torch._dynamo.utils.counters["stats"], ([0, 1], [2, 1, 0], [3, 2, 1, 0])
    before = counted["unique_graphs"]
    for path in list_checkpoints(trained):
        plain, compiled = (act(path, device, *batches, compiled=c) for c in (False, True))
        np.testing.assert_allclose(np.concatenate(compiled), np.concatenate(plain), atol=1e-4)
    assert counted["unique_graphs"] == before + 1


def test_exact_settings_last_until_the_last_of_two_checkpoints_closes(checkpoint):
    first, second = (
        CheckpointPolicy(open_checkpoint(checkpoint), torch.device("cpu"), exact=True) for _ in "ab"
    )
    first.open()
    second.open()
    first.close()
    assert (torch.get_num_threads(), torch.backends.cudnn.deterministic) == (1, True)
    second.close()
    assert not torch.backends.cudnn.deterministic


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("owner", ["", "cuda.matmul", "cudnn.conv", "mkldnn.matmul"])
def test_exact_overrules_and_then_restores_a_users_fp32_precision(checkpoint, device, owner):
    ((plain,),) = act(checkpoint, device, [0], exact=True)
    switch = attrgetter(owner)(torch.backends) if owner else torch.backends
    theirs = "ieee" if owner == "cudnn.conv" else "tf32"
    with float32_arithmetic(tf32=False), ExitStack() as stack:
        stack.callback(setattr, switch, "fp32_precision", switch.fp32_precision)
        switch.fp32_precision = theirs
        assert np.array_equal(act(checkpoint, device, [0], exact=True)[0][0], plain)
        assert switch.fp32_precision == theirs


@pytest.mark.parametrize("device", DEVICES)
def test_fp32_turns_off_tf32_which_torch_allows_in_convolutions(checkpoint, device):
    """The compiler reads the old switches, which raise if the new ones disagree with them."""
    pixels, kernels = torch.randn(8, 64, 32, 32), torch.randn(64, 64, 3, 3) / 24
    policy = CheckpointPolicy(open_checkpoint(checkpoint), torch.device(device))
    policy.open()
    allowed = (torch.backends.cudnn.allow_tf32, torch.backends.cuda.matmul.allow_tf32)
    convolved = torch.conv2d(pixels.to(device), kernels.to(device)).cpu()
    policy.close()
    assert allowed == (False, False)
    assert (convolved - torch.conv2d(pixels.double(), kernels.double())).abs().max() < 1e-4
    assert torch.backends.cudnn.allow_tf32
