"""Nothing leaves the public surface. surface.txt only ever grows."""

import dataclasses
import inspect
import os
import re
import shutil

import pytest

import envs
import probes
from probes.cli.arguments import build_parser
from probes.cli.groups import config_groups
from probes.cli.overrides import compose_settings
from probes.system.files import flatten
from probes.workflows.config import (
    DiagnoseConfig,
    DoctorConfig,
    InspectConfig,
    ServeBenchmarkConfig,
    ServeCheckpointConfig,
)
from tests.helpers import ROOT, SAMPLES, SHORT, write_results
from tests.judging import provider, write_store

SNAPSHOT = ROOT / "tests" / "surface.txt"
EXTEND = "MANIPAUDIT_TEST_EXTEND_SURFACE"
ENGINE_ONLY = ("advance_towards", "advance_disturbed_expert", "hold", "inspect_start")
REFERENCE = (ROOT / "docs" / "reference.md").read_text()


def check(kind, surface):
    """`surface` pairs owners with their names. The snapshot has a line for each owner."""
    lines = (line.partition(": ") for line in SNAPSHOT.read_text().splitlines())
    stored = {(owner, name) for owner, _, names in lines for name in names.split()}
    present = {(f"{kind} {owner}", name) for owner, name in surface}
    if os.environ.get(EXTEND):
        stored |= present
        owners = {owner: sorted(n for o, n in stored if o == owner) for owner, _ in sorted(stored)}
        SNAPSHOT.write_text("".join(f"{o}: {' '.join(names)}\n" for o, names in owners.items()))
    gone = {pair for pair in stored if pair[0].startswith(f"{kind} ")} - present
    assert not gone, "Released programs rely on these."
    assert not present - stored, f"If these are meant to be public, run again with {EXTEND}=1."


def test_commands_and_flags():
    def flags(owner, parser):
        for action in parser._actions:
            yield from ((owner, flag) for flag in action.option_strings if flag.startswith("--"))
            if isinstance(action.choices, dict):
                for name, command in action.choices.items():
                    yield from flags(f"{owner} {name}", command)

    check("command", flags("manipaudit", build_parser()))


def test_settings_and_their_choices():
    recorded = ["benchmark=metaworld_mt10", "data.path=x", "output=x"]
    configs = {
        **dict.fromkeys([probes.AuditConfig, probes.CollectConfig], recorded),
        **dict.fromkeys([probes.ProximityConfig, probes.TrainConfig], recorded),
        **dict.fromkeys([probes.EvalConfig, probes.OverfitConfig], ("policy=python", "output=x")),
        probes.AblateConfig: ["output=x"],
        InspectConfig: ["output=x"],
        DiagnoseConfig: ["policy=python", "output=x"],
        DoctorConfig: [],
        ServeBenchmarkConfig: ["output=x"],
        ServeCheckpointConfig: [],
    }
    surface = [(group, name) for group, names in config_groups().items() for name in names]
    others = [(probes.EvalConfig, [f"policy={name}"]) for name in ("lerobot", "open_loop")]
    others.append((probes.TrainConfig, []))  # With scripted demos.
    for kind, given in [*configs.items(), *others]:  # A dump leaves out the newer defaults.
        composed = flatten(compose_settings(kind, given, None))
        surface += [(kind.__name__, key) for key in composed if not key.startswith("probe")]
    for kind, given in configs.items():
        keys = flatten(probes.load_config(kind, given).model_dump(exclude={"probe"}))
        surface += [(kind.__name__, key) for key in keys]
    for benchmark in envs.all_benchmarks():
        official, owner = benchmark.protocol, f"benchmark={benchmark.name}"
        surface += [(owner, f"condition={c.name}") for c in official.conditions]
        surface += [(owner, f"protocol={p.name}") for p in (official, *benchmark.other_protocols)]
        surface += [(owner, key) for key in (*official.settings, *official.parameters)]
    source = "".join(p.read_text() for d in ("envs", "probes") for p in (ROOT / d).rglob("*.py"))
    variables = re.findall(r"MANIPAUDIT_\w+", REFERENCE)
    check("setting", surface + [("environment", name) for name in variables if name in source])


def test_python_names():
    def parameters(owner, function):
        """Each with its position. One with a default is also listed as optional."""
        for position, parameter in enumerate(inspect.signature(function).parameters.values()):
            yield owner, f"{position}={parameter.name}"
            if parameter.default is not parameter.empty:
                yield owner, f"optional={parameter.name}"

    surface = []
    for package in (envs, probes):
        for name in package.__all__:
            owner, thing = f"{package.__name__}.{name}", getattr(package, name)
            surface.append((package.__name__, name))
            if dataclasses.is_dataclass(thing) or not inspect.isclass(thing) or name == "Evaluator":
                surface += parameters(owner, thing)
            if name in ("Simulator", "ConditionTable", "Policy", "Evaluator"):
                for key, member in vars(thing).items():
                    if not key.startswith("_") and key not in ENGINE_ONLY:
                        surface.append((owner, key))
                        surface += parameters(f"{owner}.{key}", member) if callable(member) else ()
    check("python", surface)


@pytest.fixture
def documented_keys(cli, tmp_path, monkeypatch):
    """Runs a command on the stored samples, and gives its keys that the reference names."""
    monkeypatch.chdir(shutil.copytree(SAMPLES / "format_1", tmp_path / "samples"))
    public = set(re.findall(r"`(\w+)`", REFERENCE.partition("\n## JSON")[2].partition("\n## ")[0]))

    def keys(owner, value):
        for part in value if isinstance(value, list) else ():
            yield from keys(owner, part)
        for key in value.keys() & public if isinstance(value, dict) else ():
            yield owner, key
            yield from keys(f"{owner} .{key}", value[key])

    return lambda owner, rest="": list(keys(owner, cli(*f"{owner} {rest} --json".split()).json))


@pytest.mark.sims
def test_json_keys(documented_keys, tmp_path):
    write_results(tmp_path / "samples" / "board.csv", [90, 95])
    write_store(tmp_path / "samples" / "robot", 10)
    goal, short = "--benchmark libero_goal", " ".join(SHORT)
    tiny = "benchmark=toy tasks=[0] workers=1"
    with provider() as server:
        commands = [
            ("audit", f"{tiny} policy=expert diagnostics=[overfitting] dry_run=true output=x"),
            ("report", "audit training --output a.html"),
            ("eval", f"{short} policy=random traces=true output=random"),
            ("eval", f"{short} policy=expert traces=true output=expert"),
            ("eval", f"{short} policy=expert baseline=random stop_early=true output=stopped"),
            ("eval --multirun", f"{short} policy=random output=many"),
            ("summary training", ""),
            ("collect", f"{tiny} data.demos=1 data.stride=16 output=demos"),
            ("claim", f"{goal} --baseline 97 --score 98.2"),
            ("claim --seeds 3", "--baseline 79.2±1.0 --score 83.9±6.0"),
            ("cutoff", f"{goal} --baseline 97"),
            ("leaderboard", f"board.csv {goal} --score-column score"),
            ("power", f"{goal} --baseline 80 --gap 10"),
            ("compare", "run audit/policy"),
            ("rank", "run audit/policy"),
            ("select", "training"),
            ("overfit", "audit/policy_conditions"),
            ("ablate", f"{short} policy=random output=ablations"),
            ("inspect", f"{short} run=random output=starts"),
            ("diverge", "random expert"),
            ("replay", "random --workers 1"),
            ("diagnose", f"{tiny} policy=python policy.target=tests.helpers:Scripted output=why"),
            ("proximity", f"{tiny} data.path=demos episodes=2 backbone=builtin/tiny output=near"),
            ("export", "run --output a.csv"),
            ("list", ""),
            ("list toy", ""),
            ("list runs", ""),
            ("completion bash", ""),
            ("cache", ""),
            ("doctor", "--benchmark toy tasks=[0]"),
            ("judge build", "robot --all --output all"),
            ("judge run", f"all --model=m --api-base={server.url}"),
            ("judge score", "set"),
        ]
        surface = [key for command in commands for key in documented_keys(*command)]
    labels = tmp_path / "samples" / "all" / "to_label.csv"
    items = [line.partition(",")[0] for line in labels.read_text().splitlines()[1:]]
    labels.write_text("item,label\n" + "".join(f"{item},yes\n" for item in items))
    check("json", surface + documented_keys("judge rate", "all --labels all/to_label.csv"))
