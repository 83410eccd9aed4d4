import asyncio
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from envs import Observation, find_benchmark
from probes import InputError, Policy, Reply, Request
from probes.policies.conversion import Conversion, Converter
from probes.policies.replies import PolicyError
from probes.records.actions import read_actions
from probes.rollout.plan import make_plan
from probes.rollout.replica import Replica
from tests.helpers import Scripted, mentions, outcomes, run_short, simulator_of

FORMS = {
    "axis_angle": Rotation.as_rotvec,
    "euler": lambda rotation: rotation.as_euler("xyz"),
    "euler_intrinsic": lambda rotation: rotation.as_euler("XYZ"),
    "quaternion_xyzw": Rotation.as_quat,
    "quaternion_wxyz": lambda rotation: -2 * rotation.as_quat(scalar_first=True),
    "6d": lambda rotation: rotation.as_matrix()[:, :2].T.ravel(),
    "6d_interleaved": lambda rotation: rotation.as_matrix()[:, :2].ravel(),
}


def converter(benchmark="libero_goal", **settings):
    return Converter(Conversion(**settings), find_benchmark(benchmark).protocol)


class GoesToAPose(Policy):
    cameras = ()

    def act(self, requests):
        return [Reply([[0.05, -0.1, 0.04, -1]] * 12) for _ in requests]


@pytest.mark.parametrize("form", FORMS)
@given(st.lists(st.floats(-0.5, 0.5), min_size=3, max_size=3))
def test_every_form_of_a_rotation_gives_the_same_action(form, vector):
    values = FORMS[form](Rotation.from_rotvec(vector))
    in_units = values / (0.5 if len(values) == 3 else 1)  # LIBERO's unit is half a radian.
    (action,) = converter(rotation=form).actions([[1, 2, 3, *in_units, -1]])
    np.testing.assert_allclose(action, [1, 2, 3, *np.divide(vector, 0.5), -1], atol=1e-5)


@pytest.mark.parametrize(("form", "width"), [("quaternion_xyzw", 8), ("6d", 10)])
def test_zeros_are_no_rotation(form, width):
    with pytest.raises(PolicyError, match=form):
        converter(rotation=form).actions(np.zeros((1, width)))


def test_a_sticky_gripper_keeps_its_command_across_chunks():
    sticky, chunk = converter(sticky_gripper=3), np.zeros((2, 7))
    executed = []
    for commands in ([-1, 0.4], [-1, -1], [-1, 1], [1, 1]):
        chunk[:, -1] = commands
        executed += sticky.actions(chunk)[:, -1].tolist()
    assert executed == [-1, 1, 1, 1, -1, -1, -1, 1]


def test_frames_are_cropped_flipped_and_swapped():
    frame = np.zeros((16, 16, 3), np.uint8)
    frame[4:8, 4:12] = (10, 20, 30)
    cameras = ("agentview", "robot0_eye_in_hand")
    changed = converter(crop=0.25, flip="vertical", bgr=True, swap_cameras=cameras)
    assert changed.cameras_to_render(cameras[:1]) == [cameras[1]]
    ((name, seen),) = changed.observation(
        Observation({cameras[1]: frame}, [], "", "")
    ).images.items()
    assert name == cameras[0]
    assert (seen[9:-1, 1:-1] == (30, 20, 10)).all()
    assert not seen[:7].any()


def test_all_settings_that_do_not_fit_are_listed_at_once():
    with pytest.raises(InputError) as refusal:
        converter("metaworld_mt10", absolute=True, rotation="6d", swap_cameras=("corner4", "x"))
    assert mentions(str(refusal.value), "action.absolute", "action.rotation", "swap_cameras")


def test_a_run_with_poses_keeps_the_actions_that_reached_them(tmp_path, cli):
    target = f"policy.target={__name__}:GoesToAPose"
    run_short(tmp_path, None, "policy=python", target, "policy.action.absolute=true")
    actions = read_actions(tmp_path, ["touch_red"])["touch_red", 0]
    moved = 0.02 * actions[:, :3].clip(-1, 1).sum(axis=0)
    np.testing.assert_allclose(moved, np.subtract([0.05, -0.1, 0.04], [0, -0.18, 0.1]), atol=1e-6)
    assert "steps_out_of_range" not in outcomes(tmp_path)[0]
    assert cli("replay", tmp_path, "--json").json["reproduced"] == 3


@pytest.mark.sims
@pytest.mark.parametrize(
    ("benchmark", "assets"),
    [("libero_goal", "libero_assets"), ("simpler_widowx_ms3", "simpler_assets")],
)
def test_the_hand_reaches_a_pose(request, benchmark, assets):
    request.getfixturevalue(assets)
    found = find_benchmark(benchmark)

    def pose(progress):
        state = progress.observation.proprioception
        if benchmark == "libero_goal":
            return state[:3], Rotation.from_rotvec(state[3:6])
        pointing = Rotation.from_rotvec(found.hand.pointing)
        return state[:3], Rotation.from_euler("xyz", state[3:6]) * pointing

    with simulator_of(found.protocol) as call:
        position, rotation = pose(call("start", episode=make_plan(found.protocol).episodes[0]))
        position, rotation = (
            position + np.array([0.02, -0.03, 0.01]),
            Rotation.from_rotvec([0, 0.1, 0.3]) * rotation,
        )
        opened = found.protocol.action_space.grippers[0].opened
        targets = np.tile(np.float32([*position, *rotation.as_rotvec(), opened]), (30, 1))
        reached = pose(call("advance_towards", targets=targets))
    assert np.linalg.norm(reached[0] - position) < 0.004
    assert (reached[1] * rotation.inv()).magnitude() < 0.03


def test_a_policy_may_fill_one_array_for_every_reply():
    buffer = np.zeros((2, 4), np.float32)

    def refill(request, _):
        buffer[:] = request.seed
        return Reply(buffer)

    async def ask_twice(replica):
        await replica.begin("a")
        return [await replica.act(Request(None, "a", seed, 0)) for seed in (1, 2)]

    with closing(Replica(Scripted(refill))) as replica:
        assert [reply.actions.max() for reply in asyncio.run(ask_twice(replica))] == [1, 2]
