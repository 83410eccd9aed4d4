import json
import math

import pytest

from probes.analysis.proximity import pose_distances
from tests.helpers import SAMPLES

TINY = "backbone=builtin/tiny"
STACK = ["benchmark=simpler_widowx_ms3", "tasks=[0]", "workers=1", "data.stride=60"]


def test_a_pose_distance_is_in_millimetres_and_counts_turns():
    still = {"a": [0, 0, 0, 1, 0, 0, 0], "goal": [1, 1, 1]}
    moved = {"a": [0.003, 0.004, 0, -1, 0, 0, 0], "goal": [1, 1, 1.005]}
    turned = {"a": [0, 0, 0, math.cos(0.25), 0, 0, math.sin(0.25)], "goal": [1, 1, 1]}
    result = pose_distances([still], [still, moved, turned])
    assert result[0] == pytest.approx([0, 5, 0.5 * 30 / math.sqrt(2)])


@pytest.mark.slow
def test_jittered_demos_are_told_from_far_ones_by_pose_and_by_image(tmp_path, cli, simpler_assets):
    def measure(condition):
        demos = [f"data.condition={condition}", "data.demos=10"]
        return cli("proximity", *STACK, *demos, "episodes=10", f"output={tmp_path}", "--json").json

    near, far = measure("jittered"), measure("far")
    for name in ("pose", "image"):
        assert (near[name]["nearer"], far[name]["nearer"]) == (True, False)
        assert near[name]["ratio"] < 0.8 < far[name]["ratio"]
    assert [start["pose"]["demo"] for start in near["starts"]] == list(range(10))
    assert max(start["pose"]["distance"] for start in near["starts"]) < 9
    assert min(start["pose"]["distance"] for start in far["starts"]) > 40


def test_on_the_toy_demos_beside_the_test_are_flagged_and_far_ones_are_not(tmp_path, cli):
    plan = ["benchmark=toy", "tasks=[0]", "episodes=10", "data.demos=10", "workers=1", TINY]
    for condition, nearer in (("jittered", True), ("far", False)):
        settings = [*plan, f"data.condition={condition}", f"output={tmp_path}", "--json"]
        result = cli("proximity", *settings).json
        assert (result["pose"]["nearer"], result["image"]["nearer"]) == (nearer, nearer)


def test_a_run_is_plotted_by_its_starts_and_demos_on_test_starts_are_at_zero(tmp_path, cli):
    plan = ["benchmark=toy", "tasks=[1]", "split=train", "workers=1"]
    assert (
        cli("eval", "policy=expert", *plan, "episodes=2", f"output={tmp_path / 'run'}").status == 0
    )
    given = [*plan, TINY, "data.demos=2", f"run={tmp_path / 'run'}", f"output={tmp_path}"]
    assert "1 test start." in cli("proximity", *given, "episodes=3").out
    starts = json.loads((tmp_path / "proximity.json").read_text())["starts"]
    assert json.loads((tmp_path / "proximity.json").read_text())["pose"]["copies"] == 2
    assert [start["score"] for start in starts] == [1, 1, None]
    for name in ("pose", "image"):
        assert [start[name]["distance"] > 0 for start in starts] == [False, False, True]
    assert (tmp_path / "proximity.png").stat().st_size > 20_000
    assert "condition=official" in cli("proximity", *given, "condition=fresh").refusal
    assert "none of these test starts" in cli("proximity", *given, "episodes=1", "split=test").err


@pytest.mark.sims
def test_a_data_set_of_another_robot_is_measured_by_image(tmp_path, cli):
    data = [
        f"data.path={SAMPLES / 'lerobot' / 'v3.0_video'}",
        "data.cameras=[observation.images.image]",
    ]
    plan = ["benchmark=metaworld_mt10", "tasks=[0]", "episodes=2", "draws=3", "workers=1"]
    result = cli("proximity", *data, *plan, f"output={tmp_path}", "--json").json
    assert (result["pose"], result["nearer"], result["image"]["ratio"]) == (None, False, None)
    assert result["tasks"][0]["demos"] == 4
    assert result["image"]["distance"] > 3 * result["image"]["independent"]
    assert (result["image"]["tested"], "not tested" in " ".join(result["notes"])) == (False, True)


@pytest.mark.slow
def test_official_libero_demos_are_measured_by_their_first_frames(tmp_path, cli, libero_demos):
    plan = ["benchmark=libero_object", "tasks=[0]", "episodes=1", "benchmark.image_size=128"]
    given = [f"data.path={libero_demos}", *plan, "workers=1", f"output={tmp_path}", "--json"]
    upright, upside_down = (
        cli("proximity", *given, *flip).json for flip in ([], ["data.flip=none"])
    )
    assert 2 * upright["image"]["distance"] < upside_down["image"]["distance"]
    assert ["data.flip" in " ".join(own["notes"]) for own in (upright, upside_down)] == [
        False,
        True,
    ]


def test_no_demos_are_refused_at_once(cli, no_simulator):
    assert "data.path" in cli("proximity", "benchmark=metaworld_mt10", "output=x").refusal
