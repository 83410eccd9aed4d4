"""Bad input exits with 2 and one message, before any simulator starts."""

import sys

import pytest
import torch

from tests.helpers import QUICK

EXPERT = ["eval", "policy=expert", "benchmark=metaworld_mt10"]  # It is never started.

DOWNLOADS = pytest.mark.sims

pytestmark = pytest.mark.usefixtures("no_simulator")


def assert_refused(ran, message):
    assert message in ran.refusal


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["eval", "policy=expert", "benchmark=metaworld_mt1"], "'metaworld_mt10'"),
        (["train", "benchmark=metaworld"], "metaworld_mt10, metaworld_mt50"),
        (["train", "experiment=none"], "Unknown experiment 'none'"),
        (["eval", "policy=expert"], "benchmark=NAME"),
        (["eval", "benchmark=metaworld_mt10"], "exactly one of checkpoint=FILE"),
        ([*EXPERT, "run=."], "exactly one of checkpoint=FILE"),
        ([*EXPERT, "episods=3"], "'episodes'"),
        ([*EXPERT, "+episods=3"], "'episodes'"),
        ([*EXPERT, "horizon=3"], "'benchmark.horizon'"),
        (["train", "trainer.step=3"], "'trainer.steps'"),
        ([*EXPERT, "episodes"], "key=value"),
        ([*EXPERT, "episodes=0"], "episodes is 0"),
        ([*EXPERT, "episodes=ten"], "episodes is 'ten'"),
        ([*EXPERT, "episodes=100001"], "1,000,000"),
        ([*EXPERT, "tasks=[0,"], "'tasks=[0,' is malformed"),
        ([*EXPERT, "tasks=0,3"], "[0,3]"),
        ([*EXPERT, "tasks=[10]"], "Use 0 to 9"),
        ([*EXPERT, "tasks=[-1]"], "Use 0 to 9"),
        ([*EXPERT, "tasks=[]"], "at least 1 item"),
        ([*EXPERT, "tasks=[0,reach-v3]"], "names a task twice"),
        ([*EXPERT, "tasks=[reach]"], "'reach-v3'"),
        ([*EXPERT, "condition=frsh"], "'fresh'"),
        ([*EXPERT, "split=val"], "'train', 'validation' or 'test'"),
        ([*EXPERT, "workers=${nothing}"], "cannot be read"),
        ([*EXPERT, "benchmark.settings.shadow=true"], "'shadows'"),
        ([*EXPERT, "benchmark.settings.horizon=true"], "Unknown setting"),
        ([*EXPERT, "benchmark.cameras=[wrist]"], "Unknown camera"),
        ([*EXPERT, "benchmark.renderer=vulkan"], "egl, osmesa"),
        ([*EXPERT, "benchmark.python=/no/python"], "/no/python"),
        (["eval", "checkpoint=none.ckpt"], "none.ckpt"),
        (["eval", "checkpoint=."], "run=DIR"),
        (["eval", "run=."], "no checkpoints"),
        (["train", "device=cuda:99"], "device=auto"),
        (["train", "policy=expert"], "policy="),
        (["train", "data.demos=null"], "data.demos"),
        pytest.param(
            ["train", "model.backbone=timm/nonesuch", "model.layers=null"],
            "nonesuch",
            marks=DOWNLOADS,
        ),
        pytest.param(["train", "model.layers=13"], "at most 12", marks=DOWNLOADS),
        pytest.param(["train", "model.image_size=100"], "multiple of 14", marks=DOWNLOADS),
        (["train", *QUICK, "data.path=."], "no demos of toy"),
        (["train", *QUICK, "data.path=~nobody-here"], "~nobody-here"),
        (["train", *QUICK, "data.realign=true"], "data.realign"),
        (["train", "data.gripper=[1,1]"], "data.gripper"),
        (["train", "trainer.crop_area=[1,0.5]"], "trainer.crop_area"),
        (["train", "logger.project=lab/probe"], "logger.entity"),
        (["train", "debug=quick", "benchmark=robocasa"], "has no scripted expert"),
        (["eval", "policy=expert", "benchmark=robocasa"], "has no scripted expert"),
        (["eval", "trainer=default"], "eval has no setting 'trainer'"),
        (["doctor", "--benchmark=toy", "policy=python"], "policy"),
        (["collect", "trainer=default"], "collect has no setting 'trainer'"),
        (["train", "model.head=flow", "trainer.loss=mse"], "trainer.loss is not read"),
        (["train", "trainer.encoder_learning_rate=0.1"], "model.frozen=false"),
        (["train", "trainer.noise_probability=1"], "trainer.augment=true"),
        (["eval", "policy=random", "benchmark=libero", "episodes=51"], "has 50 official starts"),
        ([*EXPERT, "benchmark.protocol=paper"], "Unknown protocol of metaworld_mt10"),
    ],
)
def test_a_bad_setting(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    assert_refused(cli(*arguments, "output=out"), message)


def test_a_missing_or_unusable_output(cli, tmp_path):
    assert_refused(cli(*EXPERT), "output=DIR")
    (tmp_path / "file").touch()
    assert_refused(cli(*EXPERT, f"output={tmp_path / 'file'}"), "cannot be used as a folder")


@pytest.fixture
def evaluate_file(cli, tmp_path):
    def run(path, *overrides):
        ran = cli("eval", f"checkpoint={path}", *overrides, f"output={tmp_path / 'out'}")
        assert not (tmp_path / "out").exists()
        return ran

    return run


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.999])
def test_a_truncated_checkpoint(evaluate_file, tmp_path, checkpoint, share):
    data = checkpoint.read_bytes()
    (tmp_path / "cut.ckpt").write_bytes(data[: int(len(data) * share)])
    assert_refused(evaluate_file(tmp_path / "cut.ckpt"), "cut.ckpt")


def test_a_checkpoint_with_one_flipped_bit(evaluate_file, tmp_path, trained):
    data = bytearray((trained / "checkpoints" / "step_0000010.ckpt").read_bytes())
    data[len(data) // 2] ^= 1
    (tmp_path / "flipped.ckpt").write_bytes(data)
    assert_refused(evaluate_file(tmp_path / "flipped.ckpt"), "damaged")


def test_a_checkpoint_for_another_action_space(evaluate_file, checkpoint):
    ran = evaluate_file(checkpoint, "benchmark=libero_goal")
    assert_refused(ran, "dx, dy, dz, close_gripper")


def test_missing_assets_or_a_missing_simulator(cli, tmp_path, monkeypatch):
    command = ["eval", "policy=random", "benchmark=libero_goal", f"output={tmp_path / 'out'}"]
    monkeypatch.setenv("MANIPAUDIT_LIBERO_ASSETS", str(tmp_path))
    assert_refused(cli(*command), "MANIPAUDIT_LIBERO_ASSETS")
    monkeypatch.setitem(sys.modules, "libero", None)
    assert_refused(cli(*command), "pip install hf-libero==0.1.6")


def test_a_checkpoint_never_runs_code(evaluate_file, tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    torch.save({"format": 1, "spec": Trap()}, tmp_path / "trap.ckpt")
    assert_refused(evaluate_file(tmp_path / "trap.ckpt"), "not a checkpoint of tensors")
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [({"weight": torch.ones(1)}, "manipaudit did not write it"), ({"format": 2}, "Upgrade")],
)
def test_somebody_elses_or_a_later_checkpoint(evaluate_file, tmp_path, content, message):
    torch.save(content, tmp_path / "other.ckpt")
    assert_refused(evaluate_file(tmp_path / "other.ckpt"), message)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["tasks=[0,3]"], "'lift the red block'"),
        (["tasks=[0]", "policy.chunk=9"], "4 actions"),
        (["tasks=[0]", "benchmark.cameras=wrist"], "'top'"),
    ],
)
def test_a_plan_that_the_checkpoint_cannot_play(evaluate_file, checkpoint, overrides, message):
    assert_refused(evaluate_file(checkpoint, *overrides), message)


def test_other_commands(cli, tmp_path):
    assert_refused(cli("summary", tmp_path / "none"), "does not exist")
    assert_refused(cli("summary", "~nobody-here/x"), "does not exist")
    assert_refused(cli("summary", tmp_path), "Found no run.json")
    assert_refused(cli("list", "libero_9"), "Unknown benchmark")
    assert_refused(cli("doctor", "--benchmark", "x"), "Unknown benchmark")
