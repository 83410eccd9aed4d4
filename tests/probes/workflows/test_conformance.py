import json
import shutil
import subprocess
import sys

import pytest

from envs import all_benchmarks, plugins
from tests.helpers import MANIPAUDIT, ROOT, own_interpreter

RULES = [
    "starts repeat",
    "starts differ",
    "starts ignore order",
    "observations match",
    "nothing privileged",
    "open opens the gripper",
]


@pytest.fixture
def toy(tmp_path, monkeypatch):
    """Installs a package with two entry points, one of which is broken."""
    (info := tmp_path / "site" / "toy-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: toy\nVersion: 1\n")
    points = "[manipaudit.benchmarks]\ntoy = toy_benchmark:BENCHMARK\nbroken = absent:BENCHMARK\n"
    (info / "entry_points.txt").write_text(points)
    shutil.copy(ROOT / "tests" / "toy_benchmark.py", info.parent)
    monkeypatch.syspath_prepend(info.parent)
    monkeypatch.setenv("PYTHONPATH", str(info.parent))
    for cached in (caches := (plugins.find_plugins, all_benchmarks)):
        cached.cache_clear()
    yield
    for cached in caches:
        cached.cache_clear()
    sys.modules.pop("toy_benchmark", None)


def verdicts(ran):
    return {finding["rule"]: finding["holds"] for finding in ran.json["conformance"]}


def test_another_packages_benchmark_is_listed_checked_and_run(toy, cli, tmp_path):
    listed = cli("list", "--json")
    assert listed.json["benchmarks"][-1]["name"] == "toy"
    assert "broken cannot be loaded" in listed.err
    assert "cannot be loaded" in cli("eval", "benchmark=broken", "output=x").refusal
    assert verdicts(cli("doctor", "--benchmark", "toy", "--json")) == dict.fromkeys(RULES, True)
    (tmp_path / "site" / "envs.py").write_text("raise ImportError('a folder of the user')")
    command = [MANIPAUDIT, "eval", "benchmark=toy", "policy=expert", "output=run", "--json"]
    summary = json.loads(subprocess.check_output(command, cwd=tmp_path))
    assert (summary["score"], summary["episodes"], summary["official"]) == (1, 10, True)


def test_the_probe_trains_on_another_packages_benchmark(toy, cli, tmp_path):
    recipe = ["benchmark=toy", "debug=quick", "tasks=[0]", "model.image=false", "videos=0"]
    assert cli("train", *recipe, f"output={tmp_path / 'run'}", "--json").json["complete"]


@pytest.mark.parametrize(
    ("flaw", "broken"),
    [
        ("unseeded", {"starts repeat", "starts ignore order"}),
        ("constant", {"starts differ"}),
        ("counted", {"starts ignore order"}),
        ("keeps the gripper", {"starts ignore order"}),
        *((flaw, {"observations match"}) for flaw in ("size", "floats", "blank", "stale", "extra")),
        *((flaw, {"nothing privileged"}) for flaw in ("ball", "offset", "told")),
        ("gripper", {"open opens the gripper"}),
        ("raises", {"runs"}),
    ],
)
def test_an_adapter_that_is_broken_on_purpose_fails(toy, cli, monkeypatch, flaw, broken):
    monkeypatch.setenv("TOY_FLAW", flaw)
    ran = cli("doctor", "--benchmark", "toy", "--json")
    assert ran.status == 1
    assert {rule for rule, holds in verdicts(ran).items() if holds is False} == broken


@pytest.mark.parametrize(
    ("benchmark", "needs"),
    [
        ("metaworld_mt50", None),
        pytest.param("libero_10", "libero_assets", marks=pytest.mark.slow),
        pytest.param("simpler_widowx_ms3", "simpler_assets", marks=pytest.mark.slow),
        ("simpler_widowx", "MANIPAUDIT_TEST_SIMPLER_PYTHON"),
        ("calvin_d_d", "MANIPAUDIT_TEST_CALVIN_PYTHON"),
    ],
)
def test_each_simulator_conforms(request, cli, benchmark, needs):
    settings = ["benchmark.renderer=egl"] if benchmark.startswith(("meta", "libero")) else []
    if needs and needs.isupper():
        settings += ["--python", own_interpreter(needs, benchmark)]
    elif needs:
        request.getfixturevalue(needs)
    ran = cli("doctor", "--benchmark", benchmark, *settings, "--json")
    assert verdicts(ran) == dict.fromkeys(RULES, True), ran.out
    assert ran.status == 0
