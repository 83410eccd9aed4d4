"""`--cfg job` and `--config-dir`, as Hydra's users know them."""

import pytest
import yaml

from probes import EvalConfig, TrainConfig, load_config
from tests.helpers import SHORT, mentions, outcomes

MINE = """\
# @package _global_
defaults:
  - toy
  - _self_
trainer:
  steps: 7
  checkpoint_every: ${trainer.steps}
"""


@pytest.fixture
def configs(tmp_path):
    """Writes one of a user's own configs, and gives the flag that finds it."""

    def write(text, name="experiment/mine.yaml"):
        path = tmp_path / "my configs, (2) l'été" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return f"--config-dir={path.parent.parent}"

    return write


@pytest.mark.parametrize(
    "command",
    [
        "audit",
        "collect",
        "eval",
        "overfit",
        "proximity",
        "serve",
        "train",
        "doctor --benchmark=toy",
    ],
)
def test_every_hydra_command_prints_its_config_and_runs_nothing(
    cli, no_simulator, tmp_path, monkeypatch, command
):
    monkeypatch.chdir(tmp_path)
    arguments = [*command.split(), "benchmark=toy", "--cfg", "job", "tasks=[1]"]
    printed = yaml.safe_load(cli(*arguments).out)
    assert (printed["benchmark"]["name"], printed["tasks"]) == ("toy", [1])
    assert cli(*arguments, "--resolve", "--json").json == printed
    assert not list(tmp_path.iterdir())


def test_the_printed_config_is_the_one_that_would_run(cli):
    overrides = ["experiment=libero_goal", "seed=5", "output=${x}"]
    printed = yaml.safe_load(cli("train", *overrides, "--cfg=job").out)
    assert TrainConfig.model_validate(printed) == load_config(TrainConfig, overrides)


@pytest.mark.parametrize("text", [MINE, MINE.replace("\n", "\r\n")])
def test_an_experiment_outside_the_checkout_extends_a_built_in_one(cli, configs, text):
    flag = configs(text)
    printed = cli("train", flag, "experiment=mine", "--cfg=job", "--json").json
    assert (printed["benchmark"]["name"], printed["trainer"]["checkpoint_every"]) == ("toy", 7)
    audit = cli("audit", flag, "benchmark=toy", "probe.experiment=mine", "--cfg=job", "--json")
    assert audit.json["probe"]["trainer"]["steps"] == 7
    folder = flag.partition("=")[2]
    assert load_config(TrainConfig, ["experiment=mine", "output=x"], folder).trainer.steps == 7


@pytest.mark.sims
def test_each_job_of_a_multirun_finds_the_users_configs(cli, configs, tmp_path):
    flag = configs("name: random\nchunk: 3\n", "policy/mine.yaml")
    ran = cli("eval", "--multirun", flag, *SHORT, "policy=mine", "episodes=1", f"output={tmp_path}")
    assert ran.status == 0, ran.err
    assert [outcome["chunk"] for outcome in outcomes(tmp_path)] == [3]


@pytest.mark.parametrize(
    ("text", "fact"),
    [
        (MINE.replace("  steps", "  stepz").replace("${trainer.steps}", "7"), "trainer.stepz"),
        ("trainer:\n  steps: 7\n", "# @package _global_"),
        ("\ufeff" + MINE, "# @package _global_"),
        (MINE.encode("utf-16"), "cannot be read"),
        (MINE + "trainer: {steps: 8}\n", "trainer twice"),
        (MINE + "seed: [", "mine.yaml"),
        (MINE + "#" * 70_000, "64 KiB"),
        (MINE.replace("- toy", "- absent"), "absent"),
        (MINE + "benchmark: {python: /bin/sh}\n", "benchmark.python"),
        (MINE + "benchmark: {name: 'gymnasium:os:x'}\n", "command line"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_a_bad_experiment_gets_one_message(cli, configs, no_simulator, text, fact):
    assert fact in cli("train", configs(text), "experiment=mine", "output=x").refusal


def test_a_config_file_never_names_code_to_run(cli, configs):
    flag = configs("defaults: [python, _self_]\ntarget: os:abort\n", "policy/mine.yaml")
    assert "policy.target" in cli("eval", flag, "policy=mine", "output=x").refusal
    overrides = ["policy=python", "policy.target=a:B", "output=x"]
    assert load_config(EvalConfig, overrides, flag.partition("=")[2]).policy.target == "a:B"


def test_flags_that_would_have_no_effect_are_refused(cli, configs, tmp_path):
    assert str(tmp_path) in cli("train", f"--config-dir={tmp_path}", "output=x").refusal
    shadowed = cli("train", configs(MINE, "experiment/toy.yaml"), "output=x")
    assert mentions(shadowed.refusal, "toy.yaml", "built-in")
    assert "--multirun" in cli("train", "--cfg=job", "--multirun").refusal
    assert "--cfg" in cli("train", "--resolve").refusal
    assert "--cfg" in cli("overfit", "results.csv", "--cfg=job").refusal
