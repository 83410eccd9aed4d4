"""`diagnose` on a probe that has learnt the toy, wrapped in the example's mismatches."""

import pytest
from PIL import Image

from probes import TrainConfig, load_config, train
from tests.foreign_servers import foreign_server
from tests.helpers import ROOT, mentions, read_lines

CAMERAS = "benchmark.cameras=[top,wrist]"


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("probe")
    recipe = ["benchmark=toy", CAMERAS, "trainer.steps=600", "trainer.checkpoint_every=600"]
    recipe += ["episodes=1", "videos=0", "workers=1", "logger.mode=disabled"]
    train(load_config(TrainConfig, [*recipe, f"output={folder}"]))
    return folder


@pytest.fixture
def wrapped(probe, tmp_path):
    def settings(*faults):
        target = f"policy.target={ROOT / 'examples' / 'mismatched.py'}:Mismatched"
        arguments = f"policy.arguments={{checkpoint: '{probe}', faults: [{','.join(faults)}]}}"
        fixed = ["benchmark=toy", CAMERAS, "workers=1", "policy=python"]
        return [*fixed, target, arguments, f"output={tmp_path}"]

    return settings


@pytest.mark.parametrize(
    ("faults", "fix"),
    [
        (["rotated", "inverted_gripper"], ["observation.flip=both", "action.gripper=[1,-1]"]),
        (["bgr", "in_metres"], ["observation.bgr=true", "action.scale=[20,20,20,1]"]),
        (["swapped"], ["observation.swap_cameras=[top,wrist]"]),
        (["padded"], ["chunk=4"]),
    ],
)
@pytest.mark.sims
def test_the_right_fix_comes_first(cli, wrapped, faults, fix):
    result = cli("diagnose", *wrapped(*faults), "--json").json
    first = result["suspects"][0]
    assert first["settings"] == [f"policy.{setting}" for setting in fix]
    assert first["score"] > result["score"]
    assert first["demo_error"] < result["demo_error"]


@pytest.mark.sims
def test_the_printed_fix_works_and_the_test_episodes_are_spared(cli, wrapped, tmp_path):
    printed = cli("diagnose", *wrapped("upside_down")).out
    fix = "policy.observation.flip=vertical"
    assert mentions(printed, f"command: {fix}", "confirmed", "cameras top and wrist, not top")
    assert Image.open(tmp_path / "frames.png").width > 500
    runs = list(tmp_path.glob("runs/*/run.json"))
    assert len(runs) == 2
    assert all('"split": "validation"' in path.read_text() for path in runs)

    # With the fix it suggests nothing more, and plays no episode again.
    assert cli("diagnose", *wrapped("upside_down"), fix, "--json").json["suspects"] == []
    assert sum(len(read_lines(path)) for path in tmp_path.glob("runs/*/episodes.jsonl")) == 24
    evaluation = [*wrapped("upside_down")[:-1], fix, "episodes=2", f"output={tmp_path / 'eval'}"]
    assert cli("eval", *evaluation, "--json").json["score"] >= 0.75


@pytest.mark.sims
def test_a_server_is_diagnosed_too(cli, probe, tmp_path):
    asks = {"send_wrist_image": True}
    with foreign_server("vla_eval", asks=asks, checkpoint=str(probe)) as server:
        policy = ["policy=vla_eval", f"policy.address={server.address}"]
        given = ["benchmark=toy", CAMERAS, "workers=1", *policy]
        result = cli("diagnose", *given, f"output={tmp_path}", "--json").json
    assert result["suspects"][0]["settings"] == ["policy.observation.bgr=true"]
    assert result["suspects"][0]["score"] > result["score"]


@pytest.mark.sims
def test_a_class_with_infer_is_diagnosed_too(cli, probe, tmp_path):
    policy = [
        "policy.target=tests.foreign_servers:ReadsBGR",
        f"+policy.arguments.checkpoint={probe}",
    ]
    given = ["benchmark=toy", CAMERAS, "workers=1", "policy=python", *policy]
    result = cli("diagnose", *given, f"output={tmp_path}", "--json").json
    assert result["suspects"][0]["settings"] == ["policy.observation.bgr=true"]
    assert result["suspects"][0]["score"] > result["score"]


@pytest.mark.sims
def test_a_checkpoint_needs_no_change(cli, probe, tmp_path):
    result = cli("diagnose", f"run={probe}", "workers=1", f"output={tmp_path}", "--json").json
    assert result["suspects"] == []
    assert result["score"] >= 0.75
    assert result["demo_error"] < 0.5


@pytest.mark.sims
def test_a_policy_that_raises_is_shown_its_error(cli, wrapped):
    ran = cli("diagnose", *wrapped("quaternion"))  # The toy's actions have no rotation.
    assert ran.status == 2
    assert mentions(ran.err, "frame of the demos", "mismatched.py")


@pytest.mark.parametrize(
    ("setting", "named"), [("split=test", "split="), ("data.padding=1", "data.padding")]
)
def test_bad_settings_are_refused(cli, checkpoint, tmp_path, no_simulator, setting, named):
    given = [f"checkpoint={checkpoint}", f"output={tmp_path}", setting]
    assert named in cli("diagnose", *given).refusal


def test_a_builtin_policy_is_refused(cli, tmp_path, no_simulator):
    ran = cli("diagnose", "benchmark=toy", "policy=expert", f"output={tmp_path}")
    assert "policy=expert" in ran.refusal
