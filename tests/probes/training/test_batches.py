import itertools
import os

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from probes import TrainConfig, load_config
from probes.data.samples import Samples, choose_demos
from probes.models.checkpoint import open_checkpoint
from probes.policies.checkpoint import CheckpointPolicy
from probes.training.datamodule import Batches, DemoDataModule, StepSampler
from probes.training.features import cached_features
from probes.workflows.collect import collect_demos
from tests.helpers import QUICK, Scripted, run_short

CPU = torch.device("cpu")


def take(iterable, count):
    return list(itertools.islice(iterable, count))


@pytest.fixture(scope="module")
def samples():
    """The samples that the toy checkpoint was trained on."""
    config = load_config(TrainConfig, [*QUICK, "output=x"])
    store = collect_demos(config.demo_plan(), config.data.stride, config.pool_options())
    return Samples(store, choose_demos(store, ["reach-v3", "drawer-close-v3"], 2), 8, None)


@given(st.integers(1, 30), st.integers(1, 30), st.integers(0, 3), st.integers(0, 20))
def test_batches_pass_over_all_samples_and_resume_where_they_stopped(count, size, seed, stop):
    whole = np.stack(take(StepSampler(count, size, seed, first_step=0), 30))
    assert sorted(whole.ravel()[:count]) == list(range(count))
    np.testing.assert_array_equal(
        take(StepSampler(count, size, seed, stop), 30 - stop), whole[stop:]
    )


@pytest.mark.parametrize("frozen", [False, True])
def test_two_spawned_workers_give_the_same_batches_as_none(samples, checkpoint, frozen):
    features = (
        cached_features(open_checkpoint(checkpoint).build(), samples, CPU) if frozen else None
    )

    def batches(workers):
        config = load_config(TrainConfig, ["output=x", f"trainer.loader_workers={workers}"]).trainer
        parts = [Batches(samples, ["corner4"], features)]
        return take(DemoDataModule(parts, config, 0, 0).train_dataloader(), 4)

    torch.testing.assert_close(batches(2), batches(0), rtol=0, atol=0)


def test_one_state_gives_the_same_model_input_from_the_demos_and_in_a_rollout(
    tmp_path, samples, checkpoint
):
    watcher = Scripted(cameras=None)
    run_short(tmp_path, watcher, "split=train", "tasks=[5]", "episodes=1")
    opened = open_checkpoint(checkpoint)
    cameras, task, proprioception = CheckpointPolicy(opened, CPU).collate(
        [watcher.requests[0].observation]
    )

    probe = opened.build()
    index = np.flatnonzero(samples.tasks(np.arange(len(samples))) == 1)[:1]
    raw = Batches(samples, ["corner4"], None)[index]
    torch.testing.assert_close(
        (raw.cameras, raw.task, raw.proprioception), (cameras, task, proprioception), rtol=0, atol=0
    )
    cached = Batches(samples, ["corner4"], cached_features(probe, samples, CPU))[index]
    torch.testing.assert_close(cached.features, probe.encode(cameras).half(), rtol=2e-3, atol=1e-3)


def test_the_feature_cache_follows_the_weights_and_mends_itself(samples, checkpoint):
    probe = open_checkpoint(checkpoint).build()
    path = cached_features(probe, samples, CPU)
    whole = np.load(path)
    os.truncate(path, 1000)
    np.testing.assert_allclose(
        np.load(cached_features(probe, samples, CPU)), whole, rtol=2e-3, atol=1e-3
    )
    next(probe.encoder.parameters()).add_(1)
    assert cached_features(probe, samples, CPU) != path
