import numpy as np
import pytest
import torch

from probes import TrainConfig, load_config
from probes.models.base import find_model
from probes.models.batch import Batch
from probes.models.encoder import load_encoder


class TwoTasks:
    """Demos with random values, from which a model takes its task table and its scaling."""

    def __init__(self, task_table=("push", "pull")):
        self.task_table = list(task_table)

    def __len__(self):
        return 10

    def of_task(self, key):
        return TwoTasks([key])

    def proprioception(self, indices):
        return self.all_actions()

    def all_actions(self):
        return np.random.default_rng(0).standard_normal((10, 4), np.float32)


@pytest.fixture
def make_model():
    """Makes an untrained model of the toy's recipe, from overrides of the `model` keys."""

    def make(*overrides):
        settings = ["benchmark=toy", "output=x", *(f"model.{word}" for word in overrides)]
        config = load_config(TrainConfig, settings).model
        return find_model(config).untrained(config, load_encoder(config), ["top"], TwoTasks(), 0)

    return make


@pytest.fixture
def make_batch():
    """Makes a batch of one observation, repeated."""

    def make(size=2, sentence="push", image_seed=0):
        generator = torch.Generator().manual_seed(image_seed)
        frame = torch.randint(256, (1, 32, 32, 3), dtype=torch.uint8, generator=generator)
        frames, sentences = [frame.repeat(size, 1, 1, 1)], [sentence] * size
        seeds, steps = np.arange(size), np.zeros(size, int)
        return Batch(frames, torch.zeros(size, 4), sentences, sentences, seeds, steps)

    return make
