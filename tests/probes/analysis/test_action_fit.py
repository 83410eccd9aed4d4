"""Finding a conversion from made-up replies in LIBERO's action space."""

from functools import partial

import numpy as np
import pytest

from envs import find_benchmark
from examples.mismatched import OUTPUT_FAULTS
from probes.analysis.action_fit import ActionFitter, Fit
from probes.analysis.diagnosis import Trial, rank_suspects, worth_trying
from probes.policies.conversion import Conversion

PROTOCOL = find_benchmark("libero_goal").protocol
RNG = np.random.default_rng(0)
DEMOS = RNG.normal(0, [0.4] * 3 + [0.15] * 3 + [1], (48, 40, 7)).astype(np.float32)
DEMOS[..., -1] = np.sign(DEMOS[..., -1])
REPLIES = DEMOS[:, :8] + RNG.normal(0, 0.05, (48, 8, 7)).astype(np.float32)
HANDS = RNG.normal(size=(48, 3))
FITTER = ActionFitter(PROTOCOL, list(DEMOS), HANDS)


@pytest.mark.parametrize(
    ("fault", "fix"),
    [
        ("inverted_gripper", {"gripper": (1, -1)}),
        ("one_is_open", {"gripper": (1, 0)}),
        ("in_metres", {"scale": [20, 20, 20, 2, 2, 2, 1]}),
        ("too_large", {"scale": [0.1] * 6 + [1]}),
        ("quaternion", {"rotation": "quaternion_xyzw"}),
        ("6d", {"rotation": "6d"}),
        ("padded", {"chunk": 8}),
    ],
)
def test_each_fault_is_undone(fault, fix):
    fit = FITTER.best_fit([OUTPUT_FAULTS[fault](reply) for reply in REPLIES], Conversion())
    assert fit.conversion == Conversion(**fix)
    assert fit.error == pytest.approx(FITTER.measure(REPLIES, Conversion()).error, rel=1e-3)


def test_a_reversed_axis_is_found_and_a_wrong_setting_is_taken_back():
    mirrored = REPLIES * np.float32([1, -1, 1, 1, 1, 1, 1])
    assert FITTER.best_fit(mirrored, Conversion()).conversion.scale == [1, -1, 1, 1, 1, 1, 1]
    given = Conversion(gripper=(1, 0), scale=[20] * 3 + [1] * 4)
    assert FITTER.best_fit(REPLIES, given).conversion == Conversion()


@pytest.mark.parametrize("seed", range(5))
def test_replies_that_are_right_or_unrelated_to_the_demos_suggest_nothing(seed):
    for replies in (REPLIES, np.random.default_rng(seed).permutation(REPLIES)):
        given = FITTER.measure(replies, Conversion())
        assert (
            worth_trying(
                [FITTER.best_fit(replies, Conversion())], given, partial(FITTER.measure, replies)
            )
            == []
        )


def test_poses_are_compared_by_their_direction():
    poses = REPLIES.copy()
    poses[..., :3] = HANDS[:, None] + 0.05 * REPLIES[..., :3]
    poses[..., -1] *= -1
    fit = FITTER.best_fit(poses, Conversion(absolute=True))
    assert fit.conversion == Conversion(absolute=True, gripper=(1, -1))
    assert fit.error < 0.2


def test_a_change_of_scale_is_also_tried_without():
    both = Conversion(flip="both", scale=[2] * 7)
    fits, given = [Fit(both, 0.5), Fit(Conversion(bgr=True), 0.95)], Fit(Conversion(), 1)
    assert worth_trying(fits, given, partial(Fit, error=0.7)) == [both, Conversion(flip="both")]
    assert worth_trying(fits, given, partial(Fit, error=1.1)) == [both]


def test_a_fix_is_tried_without_a_crop_first():
    bgr, cropped, given = Conversion(bgr=True), Conversion(bgr=True, crop=0.9), Fit(Conversion(), 1)
    fits = [Fit(bgr, 0.3), Fit(cropped, 0.25)]
    assert worth_trying(fits, given, partial(Fit, error=0.3)) == [bgr, cropped]

    def measure(conversion):
        return Fit(conversion, 0.5 if conversion.crop else 1)

    crop, scaled = Conversion(crop=0.9), Conversion(crop=0.9, scale=[2] * 7)
    assert worth_trying([given, Fit(scaled, 0.4)], given, measure) == [scaled, crop]


def test_chance_neither_reorders_suspects_nor_makes_one():
    def trial(successes, **settings):
        return Trial(Conversion(**settings), 0.5, [1] * successes + [0] * (10 - successes), None)

    trials = [trial(7, flip="both"), trial(8, flip="both", bgr=True), trial(3, chunk=4)]
    suspects, dismissed = rank_suspects(trial(0), trials, [t.conversion for t in trials[:2]], 10, 1)
    assert [(s.score, s.confirmed) for s in suspects] == [(0.7, True), (0.8, True)]
    assert suspects[1].p_adjusted == pytest.approx(3 / 2**8)
    assert [suspect.settings for suspect in dismissed] == [["policy.chunk=4"]]

    trials = [trial(0, bgr=True), *(trial(0, chunk=n) for n in (5, 4, 3)), trial(7, chunk=2)]
    suspects, _ = rank_suspects(trial(0), trials, [trials[0].conversion], 10, 1)
    assert [(s.score, s.confirmed) for s in suspects] == [(0.7, True), (0, False)]
