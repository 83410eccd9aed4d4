"""A folder never gives one policy's score for another's."""

import importlib
import json
import sys

import numpy as np
import pytest
import torch

from probes import InputError, Policy, Reply
from probes.policies.imports import imported_files
from tests.helpers import SHORT, mentions, outcomes, run_short

MINE = """
import numpy as np
from gains import GAIN

class Mine:
    def __init__(self, weights):
        self.weights = weights

    def infer(self, observation):
        from parts import late
        return {"actions": np.full((12, 4), GAIN * late.SIZE)}
"""


class Mine(Policy):
    """It also has working state, which says nothing about which policy it is."""

    cameras = ()

    def __init__(self, model, on_open=lambda: None):
        self.model, self.open = model, on_open
        self.last = np.zeros(3)

    def act(self, requests):
        self.last = np.random.rand(3)
        return [Reply(np.zeros((12, 4))) for _ in requests]


def network(value=0.0):
    return torch.nn.Linear(2, 2).apply(lambda m: [p.data.fill_(value) for p in m.parameters()])


class Normalised(torch.nn.Module):
    def __init__(self, mean):
        super().__init__()
        self.mean = mean


def in_closure(weights):
    return lambda: weights


@pytest.mark.parametrize(
    ("make", "wrap", "train"),
    [
        (network, lambda net: net, lambda net: net.weight.data.add_(1)),
        (lambda: network().bfloat16(), in_closure, lambda net: net.bias.data.add_(1)),
        (lambda: np.zeros(5), lambda w: {"params": {"layer": [w]}}, lambda w: w.fill(1)),
        (lambda: np.zeros(5), lambda w: torch.nn.Sequential(Normalised(w)), lambda w: w.fill(1)),
    ],
    ids=["torch", "closure", "numpy", "statistics"],
)
@pytest.mark.parametrize("episodes", [3, 4], ids=["finished", "extended"])
def test_changed_weights_are_refused(tmp_path, make, wrap, train, episodes):
    policy = Mine(wrap(weights := make()))
    assert run_short(tmp_path, policy)["notes"] == []
    for same in (policy, Mine(wrap(make()))):
        assert mentions(run_short(tmp_path, same)["notes"][0], "3 episodes of 3", "earlier run")
    train(weights)
    with pytest.raises(InputError, match=r"another policy.*self\.model"):
        run_short(tmp_path, policy, f"episodes={episodes}")
    assert len(outcomes(tmp_path)) == 3


def test_weights_that_open_loads_count_in_place_of_the_initial_ones(tmp_path):
    def loading(value):
        net = torch.nn.Linear(2, 2)
        return Mine(net, lambda: net.load_state_dict(network(value).state_dict()))

    run_short(tmp_path, loading(1))
    assert run_short(tmp_path, loading(1), "episodes=4")["episodes"] == 4
    with pytest.raises(InputError, match="weights of"):
        run_short(tmp_path, loading(2), "episodes=4")


@pytest.mark.parametrize("in_place", [False, True])
def test_a_finished_run_checks_the_weights_that_open_loads(tmp_path, in_place):
    def loading(value):
        def load():
            policy.model = policy.model or network()
            for parameter in policy.model.parameters():
                parameter.data.fill_(value)

        policy = Mine(torch.nn.Linear(2, 2) if in_place else None, load)
        return policy

    run_short(tmp_path, loading(1))
    assert run_short(tmp_path, loading(1))["episodes"] == 3
    with pytest.raises(InputError, match="weights of"):
        run_short(tmp_path, loading(2))


def test_a_file_that_the_policy_writes_is_not_its_identity(tmp_path):
    class Logging(Mine):
        def end(self, handle):
            with self.model.open("a") as log:
                log.write(handle)

    (log := tmp_path / "calls.txt").touch()
    run_short(tmp_path / "run", Logging(log))
    assert run_short(tmp_path / "run", Logging(log), "episodes=4")["episodes"] == 4


def test_the_files_of_a_class_are_its_identity(cli, tmp_path, monkeypatch):
    files = {
        "mine.py": MINE,
        "gains.py": "GAIN = 0.1\n",
        "parts/__init__.py": "",
        "parts/late.py": "SIZE = 1\n",
        "weights/step_9/model.safetensors": "1",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    command = ["eval", *SHORT, "policy=python", "policy.target=mine.py:Mine", "--json"]
    for output, weights in (("a", "weights"), ("b", "weights/step_9/model.safetensors")):
        settings = [f"output={output}", f"policy.arguments.weights={weights}"]
        assert cli(*command, *settings).json["statuses"] == {"ok": 3}
        for name, named in [
            ("gains.py", "module gains"),
            ("parts/late.py", "module parts.late"),
            ("weights/step_9/model.safetensors", "of policy.arguments.weights"),
        ]:
            (tmp_path / name).write_text(files[name] + "2")
            assert named in cli(*command, *settings).refusal
            (tmp_path / name).write_text(files[name])
        assert cli(*command, *settings).status == 0


def test_a_run_that_recorded_no_identity_resumes_and_says_what_it_took(tmp_path):
    run_short(tmp_path, Mine(network()))
    record = json.loads((tmp_path / "run.json").read_text())
    del record["identity"], record["recordings"]
    (tmp_path / "run.json").write_text(json.dumps(record))
    notes = run_short(tmp_path, Mine(network(1)), "episodes=5")["notes"]
    assert mentions(notes[-1], "3 episodes of 5", "earlier run")


def test_runs_of_one_class_with_other_weights_are_other_policies(cli, tmp_path):
    for seed in (0, 1):
        run_short(tmp_path / "seeds" / str(seed), Mine(network(seed)))
    assert cli("compare", tmp_path / "seeds", tmp_path / "seeds" / "0", "--json").json["seeds"]
    run_short(tmp_path / "fresh", Mine(network(1)), "condition=fresh")
    assert "different weights" in cli("overfit", tmp_path / "seeds/0", tmp_path / "fresh").refusal
    assert cli("overfit", tmp_path / "seeds/1", tmp_path / "fresh").status == 0


def test_every_form_of_import_is_followed_without_parsing_to_a_tree(tmp_path, monkeypatch):
    constants = "".join(f"x{number} = {number}.5\n" for number in range(300))
    late = "class A:\n    def f(self):\n        from . import b\n        from ..c import C\n"
    files = {
        "forms/__init__.py": f"{constants}import forms.inner.a as a\n",
        "forms/inner/__init__.py": "",
        "forms/inner/a.py": late,
        **dict.fromkeys(["forms/inner/b.py", "forms/unused.py"], ""),
        "forms/c.py": "C = 1\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("forms")
    with monkeypatch.context() as patch:
        patch.delattr("ast.parse")
        found = imported_files(["forms"])
    assert set(found.values()) == {tmp_path / name for name in files if "unused" not in name}
