"""The guides for adding a benchmark and a condition, followed in a copy of the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from probes import summarize
from tests.helpers import ROOT, outcomes

BENCHMARK_GUIDE = (ROOT / "docs" / "guides" / "new-benchmark.md").read_text()
CONDITION_GUIDE = (ROOT / "docs" / "guides" / "new-condition.md").read_text()

# One interpreter runs all the commands, because starting one takes longer than they do.
RUN_COMMANDS = """
import contextlib, shlex, sys
from probes.cli.main import main
for line in sys.argv[1:]:
    _, *arguments = shlex.split(line, comments=True)
    with open(f"{arguments[0]}.out", "w") as out, contextlib.redirect_stdout(out):
        assert main(arguments) == 0, line
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """With both guides' code added, and their commands run, except those that take minutes."""
    folder = tmp_path_factory.mktemp("clone")
    for name in ("configs", "envs", "probes"):
        shutil.copytree(ROOT / name, folder / name)

    paths = re.findall(r"^`(\S+)`:$", BENCHMARK_GUIDE, re.MULTILINE)
    assert paths == ["envs/reach/__init__.py", "configs/benchmark/reach.yaml"]
    texts = blocks(BENCHMARK_GUIDE, "python") + blocks(BENCHMARK_GUIDE, "yaml")
    for path, text in zip(paths, texts, strict=True):
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_text(text)

    (path,) = re.findall(r"Append this to `(\S+)`", CONDITION_GUIDE)
    (entry,) = blocks(CONDITION_GUIDE, "python")
    with (folder / path).open("a") as file:
        file.write(f"\n\n{entry}")

    lines = "".join(blocks(BENCHMARK_GUIDE + CONDITION_GUIDE, "sh")).splitlines()
    command = [sys.executable, "-c", RUN_COMMANDS, *(x for x in lines if "minutes" not in x)]
    subprocess.run(command, cwd=folder, env={**os.environ, "PYTHONPATH": str(folder)}, check=True)
    return folder


@pytest.mark.sims
def test_a_new_benchmark_is_one_folder_and_one_config(clone):
    assert summarize(clone / "runs" / "reach_expert")["score"] == 1


@pytest.mark.sims
def test_a_new_condition_is_one_entry_in_one_file(clone):
    assert "shifted" in (clone / "list.out").read_text()
    assert "shifted" in (clone / "overfit.out").read_text()
    summary = summarize(clone / "runs" / "shifted_expert")
    assert (summary["condition"], summary["score"], summary["episodes"]) == ("shifted", 1, 120)

    folder = clone / "runs" / "shifted_overfit"
    (row,) = json.loads((folder / "overfit.json").read_text())["conditions"]
    assert (row["condition"], row["paired"], row["tests"]) == ("shifted", True, "distribution")
    assert (row["drop"], row["episodes"]) == (0, [120, 120])
    official, shifted = (outcomes(folder / name) for name in ("official", "shifted"))
    assert len({outcome["start_hash"] for outcome in official + shifted}) == 240
