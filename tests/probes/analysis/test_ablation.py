"""The conclusion about the instruction, on simulated outcomes whose truth is known."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from probes.analysis.ablation import find_ablations
from probes.envs import Episode, Observation, find_benchmark
from probes.policies.ablation import Ablation, Ablator
from probes.records.ablation import BLANK, SWAPPED, AblationRecord, AblationRuns
from probes.records.readers.paraphrases import OURS, read_paraphrases
from probes.records.run import read_run
from probes.report.ablations import describe_ablation
from probes.system.text import as_plain_words
from tests.helpers import SAMPLES

SAMPLE = read_run(SAMPLES / "format_1" / "run")
OUTCOME = next(iter(SAMPLE.outcomes.values()))


def made_up(scores, name=None, followed=None, errored=()):
    episodes = {OUTCOME.task: list(range(len(scores)))}
    changes = {"episodes": episodes, "ablation": name and {"input": name, "fill": None}}
    plan = SAMPLE.record.plan.model_copy(update=changes)
    outcomes = {
        (OUTCOME.task, i): OUTCOME.model_copy(
            update={
                "episode": i,
                "start_hash": str(i),
                "score": int(score),
                "followed": None if followed is None else bool(followed[i]),
                "status": "policy_error" if i in errored else "ok",
                "error": "broken",
            }
        )
        for i, score in enumerate(scores)
    }
    return replace(
        SAMPLE, record=SAMPLE.record.model_copy(update={"plan": plan}), outcomes=outcomes
    )


def conclude(unchanged, *changed):
    runs = {run.record.plan.ablation["input"]: run for run in changed}
    record = AblationRecord(benchmark="toy", runs={}, not_run={}, notes=[])
    return find_ablations(AblationRuns(record, made_up(unchanged), runs), 0.05, 5)


@pytest.mark.sims
def test_it_holds_its_level_with_the_truth_on_both_boundaries():
    """The blank costs exactly the tolerance, and the two goals are equally likely."""
    rng, episodes, counts = np.random.default_rng(0), 150, Counter()
    for _ in range(audits := 300):
        goal = rng.choice(3, episodes, p=[0.4, 0.4, 0.2])
        blank = made_up(rng.random(episodes) > 0.05, BLANK)
        swapped = made_up(goal == 0, SWAPPED, goal == 1)
        counts[conclude(np.ones(episodes), blank, swapped).conclusion] += 1
    assert 0 < counts["flagged"] <= 0.05 * audits
    assert 0 < counts["cleared"] <= 0.05 * audits


@pytest.mark.parametrize(("wins", "conclusion"), [(4, "inconclusive"), (5, "cleared")])
def test_the_goals_are_compared_by_the_sign_test(wins, conclusion):
    result = conclude(np.ones(10), made_up(np.zeros(10), SWAPPED, np.arange(10) < wins))
    assert (result.conclusion, result.ablations[0].neither) == (conclusion, (10 - wins) / 10)
    assert bool(result.need) == (conclusion == "inconclusive")


def test_errors_that_could_have_gone_either_way_decide_nothing():
    swapped = made_up(np.zeros(20), SWAPPED, np.arange(20) < 10, errored=range(10, 20))
    blank = made_up(np.arange(20) < 5, BLANK, errored=range(5, 20))
    result = conclude(np.ones(20), swapped, blank)
    assert (result.conclusion, result.ablations[1].effect) == ("inconclusive", "inconclusive")


def test_a_drop_that_is_partly_errors_says_so():
    result = conclude(np.ones(100), made_up(np.arange(100) < 40, BLANK, errored=range(55, 100)))
    assert "45 episodes ended in errors" in describe_ablation(result.ablations[0], result)


def test_errors_do_not_pass_for_a_score_that_is_too_low_to_test():
    runs = [made_up(np.arange(100) < 8, name, errored=range(8, 100)) for name in (None, BLANK)]
    record = AblationRecord(benchmark="toy", runs={}, not_run={}, notes=[])
    result = find_ablations(AblationRuns(record, runs[0], {BLANK: runs[1]}), 0.05, 5)
    assert result.conclusion == "inconclusive"


def test_a_swap_leaves_a_task_key_that_is_a_name():
    protocol = find_benchmark("libero_90").protocol
    usual, asked = protocol.tasks[6:8]
    swap = Ablation(SWAPPED, choices={usual.name: [asked.name]})
    ablator = Ablator(swap, protocol, Episode("libero_90", "official", "test", usual.name, 0, 0))
    seen = ablator.observation(Observation({}, np.zeros(8), usual.instruction, usual.name))
    assert (seen.instruction, seen.task_key) == (asked.instruction, usual.name)


def test_an_input_under_which_every_episode_errs_gets_no_score():
    result = conclude(np.ones(9), made_up(np.zeros(9), BLANK, errored=range(9)))
    assert (result.ablations, result.conclusion) == ([], "not_tested")
    assert "broken" in result.not_run[0].reason


@pytest.mark.parametrize("name", ["toy", "libero", "calvin_d_d", "simpler_widowx"])
def test_our_list_has_a_paraphrase_of_every_instruction(name):
    benchmark = find_benchmark(name)
    sentences = set(benchmark.instructions or (t.instruction for t in benchmark.protocol.tasks))
    assert read_paraphrases(OURS).keys() >= set(map(as_plain_words, sentences))
