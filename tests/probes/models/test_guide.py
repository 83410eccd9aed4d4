"""docs/guides/new-head.md works as written, in a copy of the source."""

import json
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.helpers import ROOT

GUIDE = (ROOT / "docs" / "guides" / "new-head.md").read_text()
# One process runs all the commands, so that torch is imported once.
RUN = """
import json, sys
from probes.cli.main import main
sys.exit(any(main(command) for command in json.loads(sys.argv[1])))
"""


@pytest.mark.sims
def test_a_new_head_is_one_module_and_one_config(tmp_path):
    for name in ("configs", "envs", "probes"):
        shutil.copytree(ROOT / name, tmp_path / name)
    files = dict(re.findall(r"^`(\S+)`:\n\n```\w+\n(.*?)^```", GUIDE, re.MULTILINE | re.DOTALL))
    assert list(files) == ["probes/models/heads/gaussian.py", "configs/model/tiny_gaussian.yaml"]
    for path, text in files.items():
        (tmp_path / path).write_text(text)
    commands = [shlex.split(line) for line in re.findall(r"^manipaudit (.*)", GUIDE, re.MULTILINE)]
    subprocess.run([sys.executable, "-c", RUN, json.dumps(commands)], cwd=tmp_path, check=True)

    tested = tmp_path / "runs" / "gaussian_test"
    assert json.loads((tested / "summary.json").read_text())["final"]["score"] >= 0.4
    model = json.loads(max(tested.glob("runs/*/run.json")).read_text())["method"]["model"]
    assert (model["head"], model["head_settings"]) == ("gaussian", {"temperature": 0.5})
