"""The package as users get it, run away from the checkout and beside an `envs` of their own."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile

import pytest

from tests.helpers import QUICK, ROOT, SHORT
from tests.reporting import said

PIP = [sys.executable, "-m", "pip", "--quiet"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a repository, so that uncommitted changes are tested too."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("configs", "envs", "probes"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in (".gitignore", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
        subprocess.run([*git, *command], check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, repository], check=True)
    return next(folder.iterdir())


def test_the_wheel_holds_the_two_packages_alone(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert {name.split("/")[0] for name in names if ".dist-info" not in name} == {"envs", "probes"}
    assert {"probes/configs/train.yaml", "probes/report/templates/page.js"} <= set(names)


@pytest.mark.sims
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_trains_and_evaluates_once_installed(tmp_path, repository, wheel, source):
    venv.create(tmp_path / "venv")
    binaries = tmp_path / "venv" / "bin"
    # Borrows this environment's dependencies, but not its link to the checkout.
    (packages,) = (tmp_path / "venv").glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    target = wheel if source == "wheel" else f"git+file://{repository}"
    install = [binaries / "python", *PIP[1:], "install", *OFFLINE, "--ignore-installed", target]
    subprocess.run(install, check=True)

    project = tmp_path / "project"
    (project / "envs").mkdir(parents=True)
    (project / "envs" / "__init__.py").write_text("THEIRS = True")

    def run(*command):
        environment = {**os.environ, "PYTHONPATH": str(project)}
        return subprocess.check_output(command, cwd=project, env=environment, text=True)

    code = "import probes; probes.Policy; import envs; print(envs.THEIRS, probes.__file__)"
    assert run(binaries / "python", "-c", code).startswith(f"True {packages}")
    training = run(binaries / "manipaudit", "train", *QUICK, "output=training", "--json")
    assert json.loads(training)["complete"]
    sweep = run(binaries / "manipaudit", "eval", "run=training", *SHORT, "output=sweep", "--json")
    assert json.loads(sweep)["final"]["step"] == 20
    assert "NOT TESTED" in run(binaries / "manipaudit", "report", "sweep", "--output=report.html")
    brief = ["policy=expert", "diagnostics=[overfitting,integrity]", "logger.mode=disabled"]
    audit = run(binaries / "manipaudit", "audit", *SHORT, *brief, "output=audit", "--json")
    assert "No fault was found" in said(json.loads(audit)["scorecard"], "integrity")
