"""Plans of the robustness benchmarks, whose official episodes mix several conditions."""

from collections import Counter

import pytest

from probes.envs import InputError, find_benchmark
from probes.rollout.plan import make_plan

PLUS, PRO, ARENA = map(find_benchmark, ("libero_plus", "libero_pro", "vla_arena"))
# As LIBERO-Plus's paper and its task_classification.json count them.
PUBLISHED = {"camera": 1599, "robot": 1550, "language": 1537, "light": 1142}
PUBLISHED |= {"background": 1076, "noise": 1601, "layout": 1525}


def mix(benchmark, **choices):
    episodes = make_plan(benchmark.protocol, **choices).episodes
    return Counter(benchmark.perturbations.condition_of(e.task, e.index) for e in episodes)


def test_the_whole_protocols_have_their_published_sizes():
    assert mix(PLUS) == PUBLISHED
    assert {name: make_plan(PLUS.protocol, name).size for name in PUBLISHED} == PUBLISHED
    assert set(mix(PRO).values()) == {2000}
    assert mix(ARENA, episodes=1) == {"level_0": 60, "level_1": 55, "level_2": 55}
    assert not any(make_plan(each.protocol).overrides for each in (PLUS, PRO, ARENA))


@pytest.mark.parametrize(("episodes", "most"), [(10, 0.02), (25, 0.01), (100, 0.003)])
def test_a_sample_weighs_tasks_and_dimensions_as_the_whole_does(episodes, most):
    """Half the sum of the weights' errors bounds the bias, whatever the scores are."""
    whole, sample = make_plan(PLUS.protocol), make_plan(PLUS.protocol, episodes=episodes)
    for ours, theirs in ((sample.counts, whole.counts), (mix(PLUS, episodes=episodes), PUBLISHED)):
        errors = (abs(ours[key] / sample.size - theirs[key] / whole.size) for key in theirs)
        assert sum(errors) / 2 < most


def test_a_larger_sample_only_adds_episodes():
    samples = [set(make_plan(PLUS.protocol, episodes=n).episodes) for n in (1, 2, 9, 10, 251)]
    assert all(map(set.issubset, samples, samples[1:]))


@pytest.mark.parametrize("episodes", [1, 2, 7])
def test_any_sample_of_libero_pro_has_its_perturbations_evenly(episodes):
    assert set(mix(PRO, episodes=episodes).values()) == {8 * episodes}


@pytest.mark.parametrize(("benchmark", "perturbed"), [(PLUS, "camera"), (ARENA, "level_1")])
def test_demos_come_from_the_unperturbed_scenes_alone(benchmark, perturbed):
    assert make_plan(benchmark.protocol, split="train").condition == benchmark.base_condition
    with pytest.raises(InputError, match=f"condition={benchmark.base_condition}"):
        make_plan(benchmark.protocol, perturbed, "train")


def test_more_episodes_than_variants_are_refused():
    with pytest.raises(InputError, match=r"40 camera starts.*on average"):
        make_plan(PLUS.protocol, "camera", episodes=41)
