import json
import re
import warnings

import numpy as np
import pytest

from probes import EvalConfig, InputError, Reply, evaluate, load_config
from tests.helpers import Scripted, outcomes

PUSHT = [
    "benchmark=gymnasium:gym_pusht:gym_pusht/PushT-v0",
    "benchmark.bridge.arguments.obs_type=pixels_agent_pos",
    "benchmark.bridge.proprioception=[agent_pos]",
]
CAR = [
    "benchmark=gymnasium:MountainCarContinuous-v0",
    "benchmark.bridge.proprioception=[observation]",
]
LIBERO = "benchmark=vla_eval:vla_eval.benchmarks.libero.benchmark:LIBEROBenchmark"


def run(folder, policy, *settings):
    return evaluate(load_config(EvalConfig, [*settings, f"output={folder}"]), policy)


@pytest.mark.sims
def test_pusht_through_the_bridge_equals_its_own_loop(tmp_path):
    import gymnasium

    chunk = np.array([[256, 256]] * 5, np.float32)
    policy = Scripted(lambda *_: Reply(chunk), cameras=None)
    summary = run(tmp_path, policy, *PUSHT, "episodes=2", "benchmark.horizon=10", "workers=1")
    assert (summary["statuses"], summary["official"]) == ({"ok": 2}, False)
    with warnings.catch_warnings(action="ignore"):
        env = gymnasium.make("gym_pusht:gym_pusht/PushT-v0", obs_type="pixels_agent_pos")
        env.reset(seed=1)
        theirs = [env.step(action)[0] for action in chunk][-1]
    ours = policy.requests[-1].observation
    np.testing.assert_array_equal(ours.images["pixels"], theirs["pixels"])
    np.testing.assert_array_equal(ours.proprioception, theirs["agent_pos"].astype(np.float32))
    assert ours.instruction == "PushT"


@pytest.mark.sims
def test_conformance_says_what_a_bridge_cannot_show(cli):
    ran = cli("doctor", "--benchmark", PUSHT[0].partition("=")[2], *PUSHT[1:], "--json")
    assert ran.status == 0
    assert [finding["holds"] for finding in ran.json["conformance"]] == [True] * 4 + [None] * 2


@pytest.mark.sims
def test_success_is_what_the_user_names_and_never_a_silent_zero(tmp_path):
    def swing(request, _):
        return Reply([[np.sign(request.observation.proprioception[1]) or 1]])

    settings = [*CAR, "episodes=2", "workers=1"]
    summary = run(tmp_path / "a", Scripted(swing), *settings, "benchmark.bridge.success=terminated")
    assert summary["score"] == 1
    with pytest.raises(InputError, match=r"is_success.*benchmark.bridge.success.*terminated"):
        run(tmp_path / "b", Scripted(swing), *settings)
    assert not outcomes(tmp_path / "b")


@pytest.mark.sims
def test_overfit_redraws_a_gymnasium_environments_seeds(cli, tmp_path):
    settings = [*CAR, "benchmark.bridge.success=terminated", "policy=random", "episodes=2"]
    settings += ["benchmark.horizon=3", "workers=1"]
    (row,) = cli("overfit", *settings, f"output={tmp_path}", "--json").json["conditions"]
    assert (row["condition"], row["paired"]) == ("fresh", False)
    starts = [o["start_hash"] for name in ("official", "fresh") for o in outcomes(tmp_path / name)]
    assert len(set(starts)) == 4


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["benchmark=gymnasium"], "benchmark=gymnasium:[MODULE:]ID"),
        ([*PUSHT, "benchmark.bridge.sucess=x"], "'success'"),
        ([*PUSHT, "benchmark.bridge.reuse=3"], "benchmark.bridge.reuse"),
        (["benchmark=toy", "benchmark.bridge.reuse=true"], "benchmark.bridge.*"),
    ],
)
def test_bad_options_are_refused_without_a_worker(cli, tmp_path, no_simulator, settings, message):
    assert message in cli("eval", "policy=random", *settings, f"output={tmp_path}").refusal


@pytest.mark.sims
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["benchmark=gymnasium:Absent-v0"], "NameNotFound"),
        (["benchmark=gymnasium:CartPole-v1"], "Box"),
        (["benchmark=vla_eval:json:Absent"], "json:Absent"),
        ([*PUSHT, "benchmark.bridge.proprioception=[pos]"], "pixels, agent_pos"),
        ([*PUSHT, "benchmark.image_size=64"], "benchmark.image_size"),
    ],
)
def test_a_bridge_that_cannot_work_is_refused(cli, tmp_path, settings, message):
    assert message in cli("eval", "policy=random", *settings, f"output={tmp_path}").refusal


def test_neither_a_checkpoint_nor_a_training_reaches_a_bridge(cli, tmp_path, no_simulator):
    benchmark = load_config(EvalConfig, ["output=x"]).benchmark
    with pytest.raises(InputError, match="benchmark=NAME"):
        benchmark.configure({"name": "gymnasium:any_module:X-v0"})
    assert "no demos" in cli("collect", *PUSHT).refusal


@pytest.mark.sims
@pytest.mark.slow
def test_libero_through_the_vla_eval_bridge_shows_what_our_adapter_shows(
    tmp_path, libero_assets, monkeypatch
):
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))

    def policy():
        return Scripted(lambda *_: Reply([[0.5, 0, 0, 0, 0, 0, 1]] * 3), cameras=None)

    plan = ["tasks=[0]", "episodes=1", "benchmark.horizon=6", "workers=1"]
    arguments = "benchmark.bridge.arguments={seed:0,send_state:true,quat_no_antipodal:true}"
    settings = [LIBERO, arguments, "benchmark.renderer=cpu"]
    run(tmp_path / "bridged", bridged := policy(), *settings, *plan)
    run(
        tmp_path / "adapter",
        adapted := policy(),
        "benchmark=libero_spatial",
        "benchmark.renderer=osmesa",
        *plan,
    )
    for theirs, ours in zip(bridged.requests, adapted.requests, strict=True):
        theirs, ours = theirs.observation, ours.observation
        assert theirs.instruction == ours.instruction
        np.testing.assert_allclose(theirs.proprioception, ours.proprioception, atol=1e-6)
        np.testing.assert_array_equal(theirs.images["agentview"], ours.images["agentview"])
    protocol = json.loads((tmp_path / "bridged" / "run.json").read_text())["protocol"]
    assert (len(protocol["tasks"]), protocol["episodes"], len(adapted.requests)) == (10, 50, 2)
    assert not [path for path in home.rglob("*") if "libero" in path.name]


STUCK = """
import numpy as np
from vla_eval.benchmarks.base import StepBenchmark, StepResult
from vla_eval.specs import DimSpec

class Stuck(StepBenchmark):
    def get_tasks(self): return [{"name": "wait"}]
    def reset(self, task): return 0
    def step(self, action): return StepResult(0, 0, True, {})
    def make_obs(self, raw, task): return {"state": {"arm": np.ones(2), "hand": np.zeros(1)}}
    def get_step_result(self, result): return {"success": True}
    def get_action_spec(self): return {"joints": DimSpec("joints", 4, "raw")}
"""


@pytest.mark.sims
def test_a_class_that_repeats_its_start_is_not_taken_for_many(tmp_path, monkeypatch):
    (tmp_path / "stuck.py").write_text(STUCK)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    settings = ["benchmark=vla_eval:stuck:Stuck", "episodes=3", "workers=1"]
    summary = run(tmp_path / "run", policy := Scripted(), *settings)
    assert summary["score"] == 1
    assert re.search(r"\b3 episodes\b.*\b1\b", summary["notes"][0])
    assert summary["interval"][0] < 0.25  # As for one episode.
    assert policy.requests[0].observation.proprioception.tolist() == [1, 1, 0]
