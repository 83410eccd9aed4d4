"""What every benchmark's table of conditions must hold. No real simulator is needed."""

import importlib
from dataclasses import asdict, replace

import pytest

from envs import Condition, ConditionTable, Episode, InputError, find_benchmark
from envs.bridges.conditions import GYMNASIUM, VLA_EVAL
from tests.reach_benchmark import BENCHMARK

FAMILIES = ("calvin", "libero", "metaworld", "robocasa", "robotwin", "simpler", "toy")
TABLES = {name: importlib.import_module(f"envs.{name}.conditions").CONDITIONS for name in FAMILIES}


@pytest.mark.parametrize("family", FAMILIES)
def test_every_protocol_lists_its_tables_conditions_with_official_first(family):
    declared = TABLES[family].declared
    assert (declared[0].name, declared[0].paired) == ("official", True)
    for benchmark in importlib.import_module(f"envs.{family}").BENCHMARKS:
        if benchmark.perturbations:  # Its conditions choose a task file, and draw nothing.
            continue
        assert benchmark.independent_condition in [condition.name for condition in declared]
        for protocol in (benchmark.protocol, *benchmark.other_protocols):
            pairs = zip(protocol.conditions, declared, strict=True)
            assert all(replace(ours, tasks=listed.tasks) == listed for ours, listed in pairs)


@pytest.mark.parametrize("table", [*TABLES.values(), GYMNASIUM, VLA_EVAL])
def test_an_undeclared_condition_gets_no_start(table):
    with pytest.raises(InputError, match=r"'frsh'.*official"):
        table.draw(Episode("b", "frsh", "test", "t", 0, 0))


def test_a_simulator_without_a_table_refuses_an_undeclared_condition_too():
    simulator = BENCHMARK.open_simulator(BENCHMARK.protocol, "numpy")
    with pytest.raises(InputError, match=r"'fresh'.*official"):
        simulator.start(Episode("reach", "fresh", "test", "reach", 0, 0))


def test_a_condition_must_say_whether_it_pairs_and_what_it_tests_and_be_declared_once():
    table = ConditionTable()
    with pytest.raises(TypeError, match=r"paired.*overfitting"):
        table.add("near", "Close by")
    declare = table.add("near", "Close by", paired=False, overfitting=None, episodes=3)
    declare(lambda episode, offset: episode.index + offset)
    assert table.declared == (Condition("near", "Close by", False, 3),)
    assert table.draw(Episode("b", "near", "test", "t", 2, 0), 10) == 12
    with pytest.raises(ValueError, match="near"):
        declare(lambda episode, offset: 0)


def test_a_condition_is_recorded_with_the_released_fields_alone():
    """Cache keys hash this record, and resuming compares it."""
    assert asdict(find_benchmark("libero").protocol.condition("fresh")) == {
        "name": "fresh",
        "description": "New states from LIBERO's own reset",
        "paired": False,
        "episodes": 250,
        "test_starts": None,
        "layouts": None,
        "tasks": None,
        "overfitting": "sample",
        "parameters": None,
    }


@pytest.mark.parametrize("name", ["libero_goal", "calvin_d_d", "simpler_widowx"])
def test_a_push_can_turn_the_hand(name):
    assert find_benchmark(name).protocol.action_space.rotations == (3, 4, 5)
