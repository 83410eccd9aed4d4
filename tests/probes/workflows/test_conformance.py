import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from envs import all_benchmarks, find_benchmark, plugins
from probes.rollout.plan import make_plan
from probes.workflows import conformance
from tests.helpers import MANIPAUDIT, ROOT, outcomes, own_interpreter

RULES = [
    "starts repeat",
    "starts differ",
    "starts ignore order",
    "observations match",
    "nothing privileged",
    "open opens the gripper",
]


# What the guide of release 0.1.0 has users install.
PLUGIN_NAMED_TOY = """
from dataclasses import replace
from reach_benchmark import BENCHMARK as REACH

def named(name):
    return replace(REACH, protocol=replace(REACH.protocol, benchmark=name))

TOY, LIBERO = named("toy"), named("libero")
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a package with the given entry points, for this process and its workers."""

    def install_package(**entry_points):
        (info := tmp_path / "site" / "reach-1.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text("Name: reach\nVersion: 1\n")
        lines = [f"{name} = {target}" for name, target in entry_points.items()]
        (info / "entry_points.txt").write_text("\n".join(["[manipaudit.benchmarks]", *lines]))
        shutil.copy(ROOT / "tests" / "reach_benchmark.py", info.parent)
        (info.parent / "renamed.py").write_text(PLUGIN_NAMED_TOY)
        monkeypatch.syspath_prepend(info.parent)
        monkeypatch.setenv("PYTHONPATH", str(info.parent), prepend=os.pathsep)
        forget_plugins()

    yield install_package
    forget_plugins()


def forget_plugins():
    plugins.find_plugins.cache_clear()
    all_benchmarks.cache_clear()
    for module in ("reach_benchmark", "renamed"):
        sys.modules.pop(module, None)


@pytest.fixture
def reach(install):
    install(reach="reach_benchmark:BENCHMARK", broken="absent:BENCHMARK")


@contextmanager
def simulator_in_this_process(protocol, options):
    """In place of an `Engine`: a new simulator, without the cost of a new interpreter."""
    simulator = find_benchmark(protocol.benchmark).open_simulator(protocol, "numpy")
    yield SimpleNamespace(
        call=lambda method, **arguments: getattr(simulator, method)(**arguments),
        require_files=lambda plan: None,
    )


def verdicts(ran):
    return {finding["rule"]: finding["holds"] for finding in ran.json["conformance"]}


@pytest.mark.sims
def test_another_packages_benchmark_is_listed_checked_and_run(reach, cli, tmp_path):
    listed = cli("list", "--json")
    assert listed.json["benchmarks"][-1]["name"] == "reach"
    assert "absent:BENCHMARK" in listed.err
    assert "absent:BENCHMARK" in cli("eval", "benchmark=broken", "output=x").refusal
    assert verdicts(cli("doctor", "--benchmark", "reach", "--json")) == dict.fromkeys(RULES, True)
    (tmp_path / "site" / "envs.py").write_text("raise ImportError('a folder of the user')")
    settings = ["benchmark=reach", "policy=expert", "workers=1", "output=run"]
    command = [MANIPAUDIT, "eval", *settings, "--json"]
    summary = json.loads(subprocess.check_output(command, cwd=tmp_path))
    assert (summary["score"], summary["episodes"], summary["official"]) == (1, 10, True)


def test_a_plugin_named_toy_replaces_the_built_in_one_and_others_do_not(install, cli, tmp_path):
    install(toy="renamed:TOY", libero="renamed:LIBERO")
    tasks = [(b.name, len(b.protocol.tasks)) for b in all_benchmarks()]
    assert [pair for pair in tasks if pair[0] in ("toy", "libero")] == [("libero", 40), ("toy", 1)]
    assert len(find_benchmark("libero").protocol.tasks) == 40
    settings = ["benchmark=toy", "policy=expert", "workers=1", f"output={tmp_path / 'run'}"]
    assert cli("eval", *settings, "--json").json["score"] == 1
    assert {outcome["task"] for outcome in outcomes(tmp_path / "run")} == {"reach"}


def test_a_broken_plugin_named_toy_is_not_replaced_by_the_built_in_one(install, cli):
    install(toy="absent:BENCHMARK")
    assert "absent:BENCHMARK" in cli("eval", "benchmark=toy", "policy=expert", "output=x").refusal


def test_the_probe_trains_on_another_packages_benchmark(reach, cli, tmp_path):
    recipe = ["benchmark=reach", "debug=quick", "tasks=[0]", "model.image=false", "videos=0"]
    recipe += ["workers=1"]
    assert cli("train", *recipe, f"output={tmp_path / 'run'}", "--json").json["complete"]


@pytest.mark.parametrize(
    ("flaw", "broken"),
    [
        ("unseeded", {"starts repeat", "starts ignore order"}),
        ("constant", {"starts differ"}),
        ("keeps the gripper", {"starts ignore order"}),
        *((flaw, {"observations match"}) for flaw in ("size", "floats", "blank", "stale", "extra")),
        *((flaw, {"nothing privileged"}) for flaw in ("ball", "offset", "told")),
        ("gripper", {"open opens the gripper"}),
    ],
)
def test_an_adapter_that_is_broken_on_purpose_fails(reach, monkeypatch, flaw, broken):
    monkeypatch.setenv("REACH_FLAW", flaw)
    monkeypatch.setattr(conformance, "Engine", simulator_in_this_process)
    findings = conformance.check_conformance(make_plan(find_benchmark("reach").protocol), None)
    assert {finding.rule for finding in findings if finding.holds is False} == broken


@pytest.mark.parametrize(("flaw", "rule"), [("counted", "starts ignore order"), ("raises", "runs")])
def test_doctor_fails_a_broken_adapter_in_real_workers(reach, cli, monkeypatch, flaw, rule):
    monkeypatch.setenv("REACH_FLAW", flaw)
    ran = cli("doctor", "--benchmark", "reach", "--json")
    assert ran.status == 1
    assert [name for name, holds in verdicts(ran).items() if holds is False] == [rule]


def test_the_toy_conforms(cli):
    ran = cli("doctor", "--benchmark", "toy", "--json")
    assert verdicts(ran) == dict.fromkeys(RULES, True), ran.out
    assert ran.status == 0


@pytest.mark.sims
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
