import json
import sys

import numpy as np
import pytest

from envs import Observation, find_benchmark
from probes import EvalConfig, Request, load_config, summarize
from probes.policies.foreign.classes import load_class
from tests.helpers import SHORT, outcomes

SOURCE = """
import numpy as np
from probes import Policy, Reply

class Native(Policy):
    cameras = ()
    def __init__(self, steps):
        self.steps = steps
    def act(self, requests):
        return [Reply(np.zeros((self.steps, 4)))]

class Agent:
    def infer(self, observation):
        assert observation["images"]["top"].shape == (32, 32, 3)
        usage = {"big": {"input_tokens": 7, "cost_usd": 0.5}}
        return {"actions": [[0, 0, 1, 0]] * 6, "manipaudit": {"usage": usage, "decisions": 3}}
"""


@pytest.fixture
def module(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    (path := tmp_path / "my policies.py").write_text(SOURCE)
    return path


def eval_command(module, name, folder):
    return ["eval", *SHORT, "policy=python", f"policy.target={module}:{name}", f"output={folder}"]


def test_a_policy_in_a_file_is_built_with_its_arguments(cli, tmp_path, module):
    command = eval_command(module, "Native", tmp_path)
    assert cli(*command, "policy.arguments.steps=6").status == 0
    assert [row["policy_calls"] for row in outcomes(tmp_path)] == [2, 2, 2]
    assert "method.arguments.steps" in cli(*command, "policy.arguments.steps=3").refusal


def test_a_class_whose_file_has_changed_does_not_resume(cli, tmp_path, module):
    command = eval_command(module, "Agent", tmp_path)
    assert cli(*command).status == 0
    module.write_text(SOURCE.replace("[[0, 0, 1, 0]]", "[[0, 1, 0, 0]]"))
    assert "method.source" in cli(*command).refusal


def test_a_run_records_the_declared_method_and_what_it_spent(cli, tmp_path, module):
    declared = ["method.name=Plan, then act", "method.models=[big]"]
    ran = cli(*eval_command(module, "Agent", tmp_path), *declared, "method.configuration.heat=0.2")
    effort = summarize(tmp_path)["effort"]
    assert (effort["steps"], effort["policy_calls"], effort["decisions"]) == (36, 6, 18)
    for fact in ("Plan, then act", "36", "18", "3 of 3", "input_tokens 42", "cost_usd 3"):
        assert fact in ran.out
    method = json.loads((tmp_path / "run.json").read_text())["method"]
    assert (method["models"], method["configuration"]) == (["big"], {"heat": 0.2})
    assert method["runs_as"] == "Agent"


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("Absent", [], "AttributeError"),
        ("Native", [], "missing 1 required"),
        ("Native", ["policy.arguments.steps=1", "policy.observation.state=x"], "probes.Policy"),
        ("Reply", [], "infer()"),
        ("Agent", ["policy.stateful=true"], "reset()"),
        ("Agent", ["policy.observation.channels_first=true"], "AssertionError"),
    ],
)
def test_a_class_that_cannot_work_is_refused(
    cli, tmp_path, module, no_simulator, name, settings, message
):
    assert message in cli(*eval_command(module, name, tmp_path), *settings).refusal


def test_a_stateful_policy_is_reset_at_each_subtask(tmp_path):
    settings = ["policy=python", "policy.target=tests.foreign_servers:Wanderer", "output=x"]
    settings += ["policy.arguments.width=7", f"policy.arguments.log='{tmp_path / 'log'}'"]
    policy = load_class(load_config(EvalConfig, settings).policy)
    protocol = find_benchmark("calvin_d_d").protocol
    policy.check(protocol, protocol.tasks)
    (tmp_path / "log").unlink()
    frames = {camera: np.zeros((4, 4, 3), np.uint8) for camera in policy.cameras}
    for instruction in ("first", "second"):
        policy.instruct("a", instruction)
        for _ in range(2):
            policy.act([Request(Observation(frames, np.zeros(15), instruction, ""), "a", 0, 0)])
    assert policy.capacity == 1
    events = (tmp_path / "log").read_text().split()
    assert events == ["reset", "first", "first", "reset", "second", "second"]
