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
from probes.training.batches import WHOLE, BatchReader, Shard, shuffled_batches
from probes.training.datamodule import DemoDataModule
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
    store = collect_demos(config.demo_plan(), config.data, config.pool_options())
    return Samples(store, choose_demos(store, ["touch_red", "lift_blue"], 2), 4, None)


@given(st.integers(1, 30), st.integers(1, 30), st.integers(0, 3), st.integers(0, 20))
def test_batches_pass_over_all_samples_and_resume_where_they_stopped(count, size, seed, stop):
    whole = np.stack(take(shuffled_batches(count, size, seed, first_step=0), 30))
    assert sorted(whole.ravel()[:count]) == list(range(count))
    np.testing.assert_array_equal(
        take(shuffled_batches(count, size, seed, stop), 30 - stop), whole[stop:]
    )


def load(readers, *overrides, first_step=0, shard=WHOLE):
    """The first four steps' batches."""
    config = load_config(TrainConfig, ["output=x", *overrides]).trainer
    return take(DemoDataModule(readers, config, 0, first_step, shard).train_dataloader(), 4)


def assert_equal(batch, other):
    torch.testing.assert_close(batch[:2], other[:2], rtol=0, atol=0)
    assert (batch.instructions, batch.task_keys) == (other.instructions, other.task_keys)
    assert batch.steps.tolist() == other.steps.tolist()


@pytest.mark.sims
def test_two_spawned_workers_give_the_same_batches_as_none(samples, checkpoint):
    cache = cached_features(open_checkpoint(checkpoint).build(), samples, CPU)
    readers = [BatchReader(samples, ["top"], features) for features in (None, cache)]
    spawned, direct = (
        itertools.chain(*load(readers, f"trainer.loader_workers={n}")) for n in (2, 0)
    )
    for (batch, actions), (other, other_actions) in zip(spawned, direct, strict=True):
        assert_equal(batch, other)
        values = (batch.features, batch.seeds, actions)
        torch.testing.assert_close(
            values, (other.features, other.seeds, other_actions), rtol=0, atol=0
        )


def test_a_samples_seed_does_not_depend_on_resuming_or_on_ddp(samples):
    def seeds(**options):
        steps = load([BatchReader(samples, [], None)], **options)
        return np.array([batch.seeds for ((batch, _),) in steps])

    whole = seeds()
    assert len(np.unique(whole)) == whole.size
    np.testing.assert_array_equal(seeds(first_step=1, shard=Shard(1, 2))[:3], whole[1:, 32:])


def test_one_state_gives_the_same_model_input_from_the_demos_and_in_a_rollout(
    tmp_path, samples, checkpoint
):
    watcher = Scripted(cameras=None)
    run_short(tmp_path, watcher, "split=train", "tasks=[5]", "episodes=1")
    opened = open_checkpoint(checkpoint)
    in_rollout = CheckpointPolicy(opened, CPU).collate(watcher.requests[:1])
    assert in_rollout.instructions == ["lift the blue block"]
    assert in_rollout.seeds.tolist() == [watcher.requests[0].seed]

    model = opened.build()
    index = np.flatnonzero(samples.tasks(np.arange(len(samples))) == 1)[:1]
    raw, _ = BatchReader(samples, ["top"], None).read(index, seeds=index)
    assert_equal(raw, in_rollout)
    cache = cached_features(model, samples, CPU)
    cached, _ = BatchReader(samples, ["top"], cache).read(index, seeds=index)
    encoded = model.encoder(in_rollout.cameras).half()
    torch.testing.assert_close(cached.features, encoded, rtol=2e-3, atol=1e-3)


def test_the_feature_cache_follows_the_weights_and_mends_itself(samples, checkpoint):
    probe = open_checkpoint(checkpoint).build()
    path = cached_features(probe, samples, CPU)
    whole = np.load(path)
    os.truncate(path, 200)
    np.testing.assert_allclose(
        np.load(cached_features(probe, samples, CPU)), whole, rtol=2e-3, atol=1e-3
    )
    next(probe.encoder.parameters()).add_(1)
    assert cached_features(probe, samples, CPU) != path
