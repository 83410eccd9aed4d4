"""The WidowX conditions, which need no simulator."""

import math

import numpy as np
import pytest

from envs import find_benchmark
from envs.simpler.conditions import draw_layout
from envs.simpler.tasks import TASKS
from probes import EvalConfig, InputError, load_config
from probes.rollout.plan import make_plan


def plan_of(*overrides):
    return load_config(EvalConfig, ["benchmark=simpler_widowx", "output=x", *overrides]).plan()


def layouts(condition="official", parameters=None, **options):
    protocol = find_benchmark("simpler_widowx").configure(parameters or {})
    plan = make_plan(protocol, condition, **options)
    return [draw_layout(episode, protocol) for episode in plan.episodes]


def places(*arguments, **options):
    return np.array([layout.places for layout in layouts(*arguments, **options)])


def test_each_task_has_24_official_layouts_that_then_repeat():
    drawn = places(episodes=48).reshape(4, 2, 24, 6)
    np.testing.assert_array_equal(drawn[:, 0], drawn[:, 1])
    assert [len(np.unique(task[0], axis=0)) for task in drawn] == [24] * 4


def test_no_other_split_holds_an_official_layout():
    apart = np.abs(places(split="train")[:, None] - places()).max(axis=(2, 3))
    assert apart.min() > 1e-3


@pytest.mark.parametrize(("mm", "degrees"), [(None, None), (10, 0)])
def test_jitter_fills_its_range_and_keeps_to_it(mm, degrees):
    settings = {"jitter_mm": mm, "jitter_degrees": degrees}
    parameters = {key: value for key, value in settings.items() if value is not None}
    moved = places("jittered", parameters, episodes=240) - places(episodes=240)
    most = np.abs(moved).max(axis=(0, 1)) * (1000, 1000, 180 / math.pi)
    limits = np.array([2.5, 2.5, 15] if mm is None else [mm, mm, degrees])
    assert (0.99 * limits <= most).all()
    assert (most <= limits).all()
    assert not moved[-240:, 1].any()  # The basket is part of the sink.


def test_a_parameter_counts_only_under_its_own_condition():
    wider = "benchmark.parameters.jitter_mm=5"
    assert plan_of("condition=jittered", wider).overrides["benchmark.parameters.jitter_mm"] == 5
    with pytest.raises(InputError, match=r"jitter_mm.*jittered"):
        plan_of(wider)
    config = load_config(EvalConfig, ["checkpoint=x", "output=x"])
    assert config.plan({"name": "simpler_widowx", "jitter_mm": 5}).overrides == {}


def test_random_poses_fill_the_square_and_keep_apart():
    drawn = places("random_pose", tasks=[0], episodes=1000)
    assert drawn.min(axis=(0, 1)) == pytest.approx([-0.26, -0.1, -math.pi], abs=0.02)
    assert drawn.max(axis=(0, 1)) == pytest.approx([-0.06, 0.1, math.pi], abs=0.02)
    assert np.abs(drawn[..., :2] - (-0.16, 0)).max() <= 0.1
    assert np.linalg.norm(drawn[:, 0, :2] - drawn[:, 1, :2], axis=1).min() >= 0.1


def test_far_keeps_4_cm_from_the_grid():
    for layout in layouts("far", episodes=100):
        grid = np.array(layout.task.grid)
        assert np.linalg.norm((grid - layout.places)[..., :2], axis=2).min() >= 0.04


def test_towers_meet_every_layout_once():
    drawn = layouts("stacked_support")
    kinds = {(layout.places.tobytes(), *map(len, layout.towers)) for layout in drawn}
    assert len(kinds) == len(drawn) == 120
    assert {kind[1:] for kind in kinds} == {(1, 1), (1, 2), (2, 1), (2, 2), (3, 2)}


def test_reversing_the_language_moves_no_cube():
    for layout, (green, yellow) in zip(
        layouts("reverse_language"), TASKS["widowx_stack_cube"].grid, strict=True
    ):
        by_name = dict(zip(layout.objects, map(tuple, layout.places), strict=True))
        assert by_name == {"baked_green_cube_3cm": green, "baked_yellow_cube_3cm": yellow}


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["condition=stacked_support", "tasks=[1]"], r"with tasks=\[0\]"),
        (["condition=jittered", "benchmark.parameters.jitter_mm=500"], "from 0 to 20"),
        (["condition=jittered", "benchmark.parameters.jiter_mm=5"], "'jitter_mm'"),
        (["condition=random_pose_arm"], "arm_poses=FILE"),
        (["condition=random_pose_arm", "benchmark.parameters.arm_poses=absent.csv"], "no file"),
    ],
)
def test_bad_conditions_are_refused(overrides, message):
    with pytest.raises(InputError, match=message):
        plan_of(*overrides)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("x,y,z,roll,pitch,yaw\n0.3,0,0.1,0,0,-0.5\n", None),
        ("\ufeffEpisode;Yaw;X;Y;Z;Roll;Pitch\r\n7;-0,5;0,3;0;0,1;0;0\r\n\r\n", None),
        ("x,y,z,roll,pitch,yaw\n300,0,100,0,0,0\n", "out of reach"),
        ("x,y,z,roll,pitch,yaw\n0.3,0,0.1,0,0,30\n", "radians"),
        ("x,y,z,roll,pitch,yaw\n0.3,0,nan,0,0,0\n", "z is 'nan'"),
        ("x,y,z\n0.3,0,0.1\n", "'roll'"),
    ],
)
def test_arm_poses_are_read_from_a_table_and_recorded(tmp_path, text, problem):
    (tmp_path / "poses.csv").write_text(text)
    settings = ["condition=random_pose_arm", f"benchmark.parameters.arm_poses={tmp_path}/poses.csv"]
    if problem:
        with pytest.raises(InputError, match=problem):
            plan_of(*settings)
    else:
        recorded = plan_of(*settings).overrides["benchmark.parameters.arm_poses"]
        assert recorded == [[0.3, 0, 0.1, 0, 0, -0.5]]
