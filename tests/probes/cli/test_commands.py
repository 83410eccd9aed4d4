import json
import shutil
import subprocess
import sys

import pytest

import envs
import probes
from probes.cli.arguments import build_parser
from tests.helpers import MANIPAUDIT, ROOT, SAMPLES, SHORT

RUN = SAMPLES / "format_1" / "run"


@pytest.mark.parametrize(
    "arguments",
    [
        ["--help"],
        ["train", "--help"],
        ["list"],
        ["summary", str(RUN)],
        ["compare", str(RUN), str(RUN)],
        ["report", str(RUN), "--output=report.html"],
        ["judge", "score", str(SAMPLES / "format_1" / "set")],
        ["claim", "--benchmark=libero", "--baseline=90", "--score=95"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_reading_commands_import_neither_torch_nor_a_simulator(tmp_path, arguments):
    command = [sys.executable, "-X", "importtime", MANIPAUDIT, *arguments]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "probes.cli.main" in imported
    assert not imported & {"torch", "mujoco", "hydra"}
    assert arguments[0] != "claim" or not imported & {"pyarrow", "pydantic", "matplotlib"}


def test_the_docs_name_every_command_and_flag():
    docs = "".join((ROOT / "docs" / page).read_text() for page in ("reference.md", "results.md"))
    commands = build_parser()._subparsers._group_actions[0].choices
    steps = commands["judge"]._subparsers._group_actions[0].choices
    for name, command in (commands | {f"judge {k}": step for k, step in steps.items()}).items():
        flags = {flag for action in command._actions for flag in action.option_strings}
        assert f"`{name} " in docs
        assert {flag for flag in flags if flag not in docs} <= {"-h", "--help"}


def test_list_shows_benchmarks_and_tasks(cli):
    tasks = {b["name"]: b["tasks"] for b in cli("list", "--json").json["benchmarks"]}
    assert (tasks["metaworld_mt50"], tasks["libero"], tasks["libero_10"]) == (50, 40, 10)
    assert "openvla, paper, lerobot, libero" in cli("list", "libero_goal").out
    assert "expert, lerobot, open_loop, openpi, openpi_calvin" in cli("list").out
    assert "insert the peg" in cli("list", "metaworld_mt10").out


def test_eval_py_prints_the_result_alone_and_takes_json_anywhere(tmp_path):
    command = [sys.executable, ROOT / "eval.py", "policy=expert", "--json", *SHORT, "output=out"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert json.loads(ran.stdout).keys() >= {
        "planned",
        "attempted",
        "episodes",
        "errors",
        "score",
        "interval",
    }
    assert "Evaluating" in ran.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_train_py_is_the_train_command():
    usage = subprocess.check_output([sys.executable, ROOT / "train.py", "--help"], text=True)
    assert usage.startswith("usage: manipaudit train")


def test_names_in_a_run_stay_text(tmp_path, cli):
    shutil.copytree(RUN, tmp_path / "run")
    for path in (tmp_path / "run").glob("*.json*"):
        path.write_text(path.read_text().replace("reach-v3", "[red]:smile:[/x]\\u001b[2J"))
    assert "[red]:smile:[/x]?[2J" in cli("summary", tmp_path / "run").out


@pytest.mark.parametrize("package", [envs, probes])
def test_the_reference_lists_the_public_surface(package):
    reference = (ROOT / "docs" / "reference.md").read_text()
    for name in package.__all__:
        assert getattr(package, name)
        assert f"`{name}" in reference
