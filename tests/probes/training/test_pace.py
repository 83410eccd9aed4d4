import copy

import pytest

from probes import TrainConfig, load_config
from probes.workflows.collect import collect_demos, count_uncached
from probes.workflows.pace import Estimator
from tests.helpers import QUICK


def job(folder, *overrides):
    return load_config(TrainConfig, [*QUICK, *overrides, f"output={folder}"])


@pytest.mark.parametrize("setting", ["model.frozen=false", "model.image=false", "model.head=flow"])
def test_a_model_is_timed_before_it_has_demos(tmp_path, no_simulator, setting):
    assert Estimator().model(job(tmp_path, setting)).weight_bytes


def test_a_probe_for_each_task_counts_them_all(tmp_path):
    one, two = (
        Estimator().model(job(tmp_path, "model.per_task=true", f"tasks={tasks}")).weight_bytes
        for tasks in ("[0]", "[0,5]")
    )
    assert two == 2 * one


def test_a_finished_training_has_nothing_left(trained, no_simulator):
    assert not Estimator().training(job(trained)).any()


def test_demos_in_the_cache_take_no_time(tmp_path, monkeypatch):
    monkeypatch.setenv("MANIPAUDIT_CACHE", str(tmp_path / "cache"))
    config = job(tmp_path / "new", "tasks=[0,5]", "data.demos=3", "model.image=false")
    plan, estimator = config.demo_plan(), Estimator()
    simulator = estimator.simulator(config, config.plan()).simulator
    estimator.model(config)  # The copy then shares both timings.
    before = copy.deepcopy(estimator).training(config)
    assert count_uncached(plan, config.data, simulator) == 6
    collect_demos(plan, config.data, config.pool_options())
    assert count_uncached(plan, config.data, simulator) == 0
    assert (estimator.training(config) < before).all()
