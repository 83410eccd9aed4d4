"""The toy's recipe learns the toy, and needs both the image and the task code to do so."""

import pytest

RECIPE = ["benchmark=toy", "trainer.checkpoint_every=10000", "logger.mode=disabled", "videos=0"]


@pytest.fixture
def score(tmp_path, cli):
    def train(*overrides):
        ran = cli("train", *RECIPE, "workers=1", *overrides, f"output={tmp_path}", "--json")
        return ran.json["final"]["score"]

    return train


def test_the_probe_solves_the_toy(score):
    assert score() >= 0.9


@pytest.mark.sims
@pytest.mark.parametrize("control", ["model.image=false", "model.task_code=false"])
def test_its_controls_fall_well_short(score, control):
    assert score(control) <= 0.6
