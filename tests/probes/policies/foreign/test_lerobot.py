"""Exporting demos for lerobot, and running its checkpoints."""

import json
import subprocess

import numpy as np
import psutil
import pytest

from probes.data.readers.lerobot_files import LeRobotFiles
from probes.data.store import DemoStore
from probes.policies.foreign import lerobot
from tests.helpers import ROOT, SHORT, mentions, outcomes, own_interpreter, read_lines

COLLECT = ["collect", "benchmark=toy", "tasks=[0,3]", "data.demos=2", "workers=1"]
ACT = ["--policy.type=act", "--policy.chunk_size=4", "--policy.dim_model=32", "--policy.n_heads=2"]
ACT += ["--policy.dim_feedforward=32", "--policy.n_encoder_layers=1", "--policy.use_vae=false"]


@pytest.fixture
def exported(cli, tmp_path):
    assert cli(*COLLECT, "data.stride=1", f"output={tmp_path / 'store'}").status == 0
    ran = cli("export", tmp_path / "store", "--output", tmp_path / "set", "--json")
    assert ran.json["rows"] == 4
    return tmp_path / "set"


def test_exported_demos_read_back_bit_for_bit(exported, tmp_path):
    store, files = DemoStore(tmp_path / "store"), LeRobotFiles(exported)
    demos = sorted(store.demos, key=lambda demo: (demo.task != "touch_red", demo.episode))
    keys = {"action": "actions", "observation.images.top": "camera_top"}
    for demo, episode in zip(demos, files.episodes, strict=True):
        assert episode.task == demo.instruction
        for column, values in zip(keys.values(), files.read(episode, list(keys)), strict=True):
            np.testing.assert_array_equal(
                values, store.column(column)[demo.first_step :][: demo.steps]
            )
    statistics = json.loads((exported / "meta/stats.json").read_text())
    np.testing.assert_allclose(
        statistics["action"]["std"], store.column("actions").std(0), atol=1e-5
    )
    assert np.shape(statistics["observation.images.top"]["mean"]) == (3, 1, 1)


def test_an_export_replaces_nothing_and_needs_every_frame(cli, exported, tmp_path):
    assert "exists" in cli("export", tmp_path / "store", "--output", exported).refusal
    assert "folder" in cli("export", tmp_path / "store", "--output", tmp_path / "a.csv").refusal
    assert cli(*COLLECT, "data.stride=4", f"output={tmp_path / 'sparse'}").status == 0
    assert "data.stride=1" in cli("export", tmp_path / "sparse", "--output", tmp_path / "b").refusal
    assert sorted(path.name for path in tmp_path.iterdir()) == ["set", "sparse", "store"]


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ([], "policy.path"),
        (["policy.path={empty}"], "config.json"),
        (["policy.path={folder}"], "policy.python"),
        (["policy.path={folder}", "policy.python=/absent"], "no such program"),
        (["policy.path={folder}", "policy.address=localhost:1"], "policy.address"),
        (["policy.path={folder}", "cluster=auto"], "cluster"),
    ],
)
def test_bad_settings_are_refused(cli, tmp_path, no_simulator, settings, named):
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "empty").mkdir()
    given = [word.format(folder=tmp_path, empty=tmp_path / "empty") for word in settings]
    ran = cli("eval", *SHORT, "policy=lerobot", *given, f"output={tmp_path / 'run'}")
    assert named in ran.refusal


def test_a_file_cannot_name_the_interpreter(cli, tmp_path):
    (tmp_path / "mine.yaml").write_text("extends: lerobot\npython: /bin/true\n")
    assert "command line" in cli("eval", f"policy={tmp_path / 'mine.yaml'}", "output=x").refusal


@pytest.mark.sims
@pytest.mark.parametrize(
    ("options", "chunk"),
    [
        (["--policy.n_action_steps=3"], 3),
        (["--policy.n_action_steps=1", "--policy.temporal_ensemble_coeff=0.01"], 1),
    ],
)
def test_lerobots_trainer_takes_our_demos_and_we_act_as_it_does(
    request, cli, tmp_path, monkeypatch, options, chunk
):
    python = own_interpreter("MANIPAUDIT_TEST_LEROBOT_PYTHON", "lerobot[training]")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    training = [
        *(python, "-m", "lerobot.scripts.lerobot_train", *ACT, *options, "--steps=2"),
        *("--dataset.repo_id=local/toy", f"--dataset.root={request.getfixturevalue('exported')}"),
        *("--policy.pretrained_backbone_weights=null", "--policy.push_to_hub=false"),
        *(
            "--policy.device=cpu",
            "--num_workers=0",
            "--trackio.enable=false",
            f"--output_dir={tmp_path / 'act'}",
        ),
    ]
    subprocess.run(training, check=True)
    policy = ["policy=lerobot", f"policy.path={tmp_path / 'act'}", f"policy.python={python}"]
    command = ["eval", *SHORT, *policy, "workers=3", "interactions=true"]
    ran = cli(*command, f"output={tmp_path / 'run'}", "--json")
    assert (ran.json["method"], ran.json["statuses"]) == ("lerobot act", {"ok": 3})
    assert {outcome["chunk"] for outcome in outcomes(tmp_path / "run")} == {chunk}
    assert not [p for p in psutil.Process().children() if "lerobot" in str(p.cmdline())]
    checkpoint = tmp_path / "act/checkpoints/last/pretrained_model"
    check = [python, ROOT / "tests" / "lerobot_checks.py", checkpoint, tmp_path / "run"]
    assert float(subprocess.check_output(check, text=True).split()[-1]) < 1e-4

    other = ["benchmark=libero_goal", "tasks=[0]", *policy, f"output={tmp_path / 'other'}"]
    assert mentions(cli("eval", *other).err, "observation.images.top", "agentview")
    weights = checkpoint / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1] + b"\x01")
    assert "checkpoint_checksum" in cli(*command, f"output={tmp_path / 'run'}").err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("suite", "task"),
    [("libero_spatial", 4), ("libero_object", 0), ("libero_goal", 7), ("libero_10", 3)],
)
def test_its_protocol_gives_the_observations_of_its_own_libero(
    cli, libero_assets, tmp_path, monkeypatch, suite, task
):
    python = own_interpreter("MANIPAUDIT_TEST_LEROBOT_PYTHON", "lerobot[libero]")
    monkeypatch.setenv("MUJOCO_GL", "osmesa")
    protocol = [f"benchmark.{key}" for key in ("protocol=lerobot", "image_size=64", "horizon=15")]
    settings = ["policy=random", "policy.chunk=5", "episodes=2", "interactions=true", "workers=1"]
    cli("eval", f"benchmark={suite}", f"tasks=[{task}]", *protocol, *settings, f"output={tmp_path}")
    check = [python, ROOT / "tests" / "lerobot_libero_checks.py", suite, str(task), tmp_path]
    assert subprocess.check_output(check, text=True).split()[-1] == "6"


STAND_IN = """
import json, pathlib, pickle, socket, sys
connection = socket.socket(fileno=int(sys.argv[1]))
calls = connection.makefile("rb")
folder = pathlib.Path(pickle.load(calls)[1]["load"]["folder"])
connection.sendall(pickle.dumps(("ok", json.loads((folder / "config.json").read_text()))))
is_broken = False
while calls.peek(1):
    message = pickle.load(calls)[1]["messages"][0]
    with (folder / "seen").open("a") as seen:
        shapes = {key: value.shape for key, value in message.items() if "images" in key}
        print(json.dumps(shapes), file=seen)
    failure = (folder / "failure").read_text()
    is_broken &= "emory" not in failure
    is_broken |= bool(failure) and (folder / "seen").read_text().count("\\n") == 3
    connection.sendall(pickle.dumps(("error", failure) if is_broken else ("ok", [[[0.0] * 4] * 4])))
"""


@pytest.fixture
def stand_in(cli, tmp_path, monkeypatch):
    """A script stands in for lerobot's process. Its third call ends in the `failure`.

    So do all later calls in that process, unless it was a lack of memory.
    """
    (script := tmp_path / "stand_in.py").write_text(STAND_IN)
    monkeypatch.setattr(lerobot, "_SCRIPT", script)

    def evaluate(sizes, *settings, failure="", kind="act"):
        images = {f"observation.images.{name}": [size, size] for name, size in sizes.items()}
        facts = {"type": kind, "lerobot": "0", "device": "cpu", "reads_state": True}
        facts |= {"images": images, "stateful": False, "why_stateful": None}
        (tmp_path / "config.json").write_text(json.dumps(facts))
        (tmp_path / "failure").write_text(failure)
        policy = ["policy=lerobot", f"policy.path={tmp_path}", *settings]
        return cli("eval", *SHORT, *policy, f"output={tmp_path / 'run'}", "--json")

    return evaluate


@pytest.mark.parametrize(
    ("failure", "statuses", "faults"),
    [
        ("RuntimeError: CUDA out of memory", {"ok": 3}, 1),
        ("_ArrayMemoryError: Unable to allocate 3 GiB", {"ok": 3}, 1),
        ("RuntimeError: CUDA error: CUBLAS_STATUS_EXECUTION_FAILED", {"ok": 3}, 1),
        ("RuntimeError: No such key", {"policy_error": 3}, 0),
    ],
)
def test_a_fault_of_the_machine_fails_no_episode(stand_in, failure, statuses, faults):
    summary = stand_in({"top": 16}, failure=failure).json
    assert (summary["statuses"], summary["faults"]) == (statuses, faults)


def test_frames_get_the_checkpoints_keys_and_size(stand_in, tmp_path):
    cameras = "benchmark.cameras=[top,wrist]"
    assert "policy.observation.size" in stand_in({"top": 16, "wrist": 24}, cameras).refusal
    assert "observation.images.side" in stand_in({"top": 16, "side": 16}, cameras).refusal
    assert stand_in({"top": 16, "wrist": 16}, cameras).status == 0
    shapes = {f"observation.images.{name}": [16, 16, 3] for name in ("top", "wrist")}
    assert read_lines(tmp_path / "seen")[-1] == shapes


@pytest.mark.parametrize("kind", ["xvla", "cosmos3_nano"])
def test_a_kind_that_lerobot_gives_further_processors_is_refused_on_libero(stand_in, kind):
    on_libero = ["benchmark=libero_goal", "tasks=[0]"]
    assert kind in stand_in({"image": 16, "image2": 16}, *on_libero, kind=kind).refusal
