import re
from pathlib import Path

import pytest
from hydra import compose, initialize_config_dir
from hypothesis import given, settings
from hypothesis import strategies as st

from envs import all_benchmarks
from probes import (
    AuditConfig,
    CollectConfig,
    EvalConfig,
    InputError,
    OverfitConfig,
    ProximityConfig,
    TrainConfig,
    load_config,
)
from probes.cli.groups import config_groups
from probes.system.files import flatten
from probes.workflows.config import ServeBenchmarkConfig, ServeCheckpointConfig
from tests.helpers import ROOT

OPTIONS = [f"{group}={name}" for group, names in config_groups().items() for name in names]


@pytest.mark.sims
@pytest.mark.parametrize("option", OPTIONS)
def test_every_config_composes_into_a_plan(option):
    kind = EvalConfig if option.startswith("policy=") else TrainConfig
    benchmark = ["benchmark=metaworld_mt10"] if kind is EvalConfig else []
    path = {"data=recorded": ["data.path=x"], "policy=lerobot": ["policy.path=x"]}.get(option, [])
    config = load_config(kind, [*benchmark, *path, option, "output=x"])
    assert config.plan().episodes


def test_every_benchmark_has_a_config_that_leaves_its_protocol_official():
    assert config_groups()["benchmark"] == sorted(b.name for b in all_benchmarks())
    for benchmark in all_benchmarks():
        config = load_config(EvalConfig, [f"benchmark={benchmark.name}", "output=x"])
        assert config.plan().protocol == benchmark.protocol
        assert config.plan().overrides == {}
        assert config.benchmark.settings.keys() == benchmark.protocol.settings.keys()
        assert config.benchmark.parameters.keys() == benchmark.protocol.parameters.keys()


def test_the_default_training_is_seed_0_on_100_test_layouts_with_3_checkpoints():
    config = load_config(TrainConfig, ["output=x"])
    assert (config.seed, config.model.backbone) == (0, "facebook/dinov2-small")
    assert config.plan().overrides == {"episodes": 10}
    assert len(config.plan().episodes) == 100
    assert config.trainer.steps >= 3 * config.trainer.checkpoint_every


def test_a_checkpoints_rendering_can_be_set_without_naming_its_benchmark():
    config = load_config(
        EvalConfig, ["checkpoint=x", "benchmark.settings.shadows=true", "output=x"]
    )
    assert config.benchmark.settings == {"shadows": True}


@pytest.mark.parametrize(
    "path", ["my runs (2)", "2024", "lr=1e-3,seed=0", "résultats", "${HOME}", "[a]"]
)
def test_a_path_stays_as_typed(path):
    assert load_config(TrainConfig, [f"output={path}"]).output == Path(path)


@settings(max_examples=40)
@given(
    st.sampled_from(["tasks", "episodes", "benchmark.cameras", "data.demos", "condition", ""]),
    st.text("[]{},:=$'\"\\ 01.-+a?~@", max_size=8),
)
def test_any_text_gives_a_config_or_one_message(key, value):
    try:
        loaded = load_config(CollectConfig, [f"{key}={value}"])
    except InputError as error:
        loaded = str(error)
    assert isinstance(loaded, CollectConfig) or "\n" not in loaded


def test_a_program_that_uses_hydra_itself_keeps_its_own(tmp_path):
    (tmp_path / "theirs.yaml").write_text("answer: 42")
    with initialize_config_dir(str(tmp_path), version_base="1.3"):
        assert load_config(TrainConfig, ["output=x"]).seed == 0
        assert compose("theirs").answer == 42


def documented_keys():
    """In the reference's table, a prefix such as `model.` applies to the rest of its row."""
    keys = set()
    for row in (ROOT / "docs" / "reference.md").read_text().splitlines():
        prefix = ""
        for word in re.findall(r"`([\w.]+)`", row):
            prefix = word if word.endswith(".") else prefix
            keys.add(prefix + word)
    return keys


@pytest.mark.parametrize(
    "kind", [AuditConfig, CollectConfig, OverfitConfig, ProximityConfig, TrainConfig]
)
def test_the_reference_lists_every_key(kind):
    demos = ["data.path=x"] if kind in (AuditConfig, ProximityConfig) else []
    # A benchmark adds the same keys to every command, so one command is tried with them all.
    names = [b.name for b in all_benchmarks()] if kind is CollectConfig else ["libero"]
    configs = (load_config(kind, [f"benchmark={name}", *demos, "output=x"]) for name in names)
    keys = {k.removeprefix("probe.") for config in configs for k in flatten(config.model_dump())}
    assert keys - documented_keys() <= {"benchmark.name", "policy.name"}


@pytest.mark.parametrize("kind", [EvalConfig, ServeBenchmarkConfig, ServeCheckpointConfig])
def test_the_docs_list_every_key_of_servers(kind):
    given = {
        EvalConfig: ["policy=python", "output=x"],
        ServeBenchmarkConfig: ["output=x"],
        ServeCheckpointConfig: [],
    }
    keys = set(flatten(load_config(kind, given[kind]).model_dump()))
    assert keys - documented_keys() <= {"benchmark.name", "policy.name"}


@pytest.mark.parametrize("experiment", ["robocasa", "robotwin2_clean"])
def test_a_gripper_by_sign_is_refused_where_the_last_value_is_no_such_gripper(experiment):
    settings = [f"experiment={experiment}", "model.gripper_by_sign=true", "output=x"]
    with pytest.raises(InputError, match="gripper_by_sign"):
        load_config(TrainConfig, settings).demo_plan()
