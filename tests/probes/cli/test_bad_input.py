"""Bad input exits with 2 and one message, before any simulator starts."""

import pytest
import torch

from probes.models.checkpoint import read_content, write_content
from tests.helpers import QUICK

EXPERT = ["eval", "policy=expert", "benchmark=metaworld_mt10"]

pytestmark = pytest.mark.usefixtures("no_simulator")


def assert_refused(ran, message):
    assert (ran.status, ran.out) == (2, "")
    assert ran.err.count("\n") == 1
    assert message in ran.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["eval", "policy=expert", "benchmark=metaworld_mt1"], "Did you mean 'metaworld_mt10'?"),
        (["train", "benchmark=metaworld"], "Choose from: metaworld_mt10, metaworld_mt50"),
        (["train", "experiment=none"], "Unknown experiment 'none'"),
        (["eval", "policy=expert"], "Give benchmark=NAME"),
        (["eval", "benchmark=metaworld_mt10"], "exactly one of checkpoint=FILE"),
        ([*EXPERT, "run=."], "exactly one of checkpoint=FILE"),
        ([*EXPERT, "episods=3"], "no setting 'episods'. Did you mean 'episodes'?"),
        ([*EXPERT, "+episods=3"], "Did you mean 'episodes'?"),
        ([*EXPERT, "horizon=3"], "Did you mean 'benchmark.horizon'?"),
        (["train", "trainer.step=3"], "Did you mean 'trainer.steps'?"),
        ([*EXPERT, "episodes"], "Write settings as key=value"),
        ([*EXPERT, "episodes=0"], "episodes is 0: input should be greater than 0"),
        ([*EXPERT, "episodes=ten"], "episodes is 'ten'"),
        ([*EXPERT, "episodes=100001"], "over the limit of 1,000,000"),
        ([*EXPERT, "tasks=[0,"], "'tasks=[0,' is malformed"),
        ([*EXPERT, "tasks=0,3"], "[0,3]"),
        ([*EXPERT, "tasks=[10]"], "Use 0 to 9"),
        ([*EXPERT, "tasks=[-1]"], "Use 0 to 9"),
        ([*EXPERT, "tasks=[]"], "at least 1 item"),
        ([*EXPERT, "tasks=[0,reach-v3]"], "names a task twice"),
        ([*EXPERT, "tasks=[reach]"], "Did you mean 'reach-v3'?"),
        ([*EXPERT, "condition=frsh"], "Did you mean 'fresh'?"),
        ([*EXPERT, "split=val"], "'train', 'validation' or 'test'"),
        ([*EXPERT, "workers=${nothing}"], "cannot be read"),
        ([*EXPERT, "benchmark.settings.shadow=true"], "Did you mean 'shadows'?"),
        ([*EXPERT, "benchmark.settings.horizon=true"], "Unknown setting"),
        ([*EXPERT, "benchmark.cameras=[wrist]"], "Unknown camera"),
        ([*EXPERT, "benchmark.renderer=vulkan"], "Choose from: egl, osmesa"),
        ([*EXPERT, "benchmark.python=/no/python"], "Give the path of a Python interpreter"),
        (["eval", "checkpoint=none.ckpt"], "There is no checkpoint file at none.ckpt"),
        (["eval", "checkpoint=."], "For a training folder, give run=DIR"),
        (["eval", "run=."], "Found no checkpoints"),
        (["train", "device=cuda:99"], "Give device=auto"),
        (["train", "policy=expert"], "Leave out policy="),
        (["train", "data.demos=null"], "only with a data.path"),
        (["train", "model.backbone=timm/nonesuch", "model.layers=null"], "timm has no model"),
        (["train", "model.layers=13"], "at most 12"),
        (["train", "model.image_size=100"], "a multiple of 14"),
        (["train", *QUICK, "data.path=."], "is not a demo store"),
    ],
)
def test_a_bad_setting(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    assert_refused(cli(*arguments, "output=out"), message)


def test_a_missing_or_unusable_output(cli, tmp_path):
    assert_refused(cli(*EXPERT), "Give output=DIR")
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
    assert_refused(evaluate_file(tmp_path / "cut.ckpt"), "cut.ckpt is cut short or damaged")


def test_a_checkpoint_with_one_flipped_bit(evaluate_file, tmp_path, trained):
    data = bytearray((trained / "checkpoints" / "step_0000010.ckpt").read_bytes())
    data[len(data) // 2] ^= 1
    (tmp_path / "flipped.ckpt").write_bytes(data)
    assert_refused(evaluate_file(tmp_path / "flipped.ckpt"), "damaged")


def test_a_checkpoint_for_another_action_space(evaluate_file, tmp_path, checkpoint):
    content = read_content(checkpoint)
    content["trained_on"]["protocol"]["action_space"].update(name="panda", labels=list("abcdefg"))
    write_content(tmp_path / "panda.ckpt", content)
    ran = evaluate_file(tmp_path / "panda.ckpt", "benchmark=metaworld_mt10", "tasks=[0]")
    assert_refused(ran, "is for another action space, panda (a, b, c, d, e, f, g)")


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
        (["tasks=[0,3]"], "no code for 'open the door'"),
        (["tasks=[0]", "policy.chunk=9"], "more than the 8 actions"),
        (["tasks=[0]", "benchmark.cameras=topview"], "reads the camera 'corner4'"),
    ],
)
def test_a_plan_that_the_checkpoint_cannot_play(evaluate_file, checkpoint, overrides, message):
    assert_refused(evaluate_file(checkpoint, *overrides), message)


def test_other_commands(cli, tmp_path):
    assert_refused(cli("summary", tmp_path / "none"), "does not exist")
    assert_refused(cli("summary", tmp_path), "Found no run.json")
    assert_refused(cli("list", "libero_9"), "Unknown benchmark")
    assert_refused(cli("doctor", "--benchmark", "x"), "Unknown benchmark")
