"""For each kind of policy, every setting takes effect or is refused."""

import time

import numpy as np
import pytest

from probes import EvalConfig, InputError, Reply, load_config
from probes.policies.foreign.classes import load_class
from probes.workflows import filming
from tests.helpers import SHORT, Scripted, keep_still, mentions, outcomes, run_short

SUBCLASS = ["policy=python", "policy.target=tests.helpers:Scripted"]
CLASS = ["policy=python", "policy.target=examples/policy.py:Sweep"]
SERVERS = [[f"policy={name}", "policy.address=localhost:1"] for name in ("openpi", "vla_eval")]

# Another value than the default, for each key that a policy's config can have.
OF_MESSAGES = {
    "stateful": "true",
    "observation.images": "{front:top}",
    "observation.size": "[16,16]",
    "observation.pad": "false",
    "observation.channels_first": "true",
    "observation.state": "null",
    "observation.state_values": "[1]",
    "observation.instruction": "null",
    "observation.task_key": "null",
    "observation.restart": "new",
    "action.space": "other",
    "action.key": "other",
}
CONVERSIONS = {
    "chunk": 2,
    "observation.flip": "both",
    "observation.bgr": "true",
    "observation.crop": 0.5,
    "observation.swap_cameras": "[top,wrist]",
    "action.scale": "[2,2,2,2]",
    "action.absolute": "true",
    "action.gripper": "[0,1]",
    "action.binary_gripper": "true",
    "action.sticky_gripper": 7,
}
NOT_FOR_THE_TOY = {"action.rotation": "euler"}
OF_SERVERS = {"reconnect": 1, "same_metadata": "false", "address": "localhost:1"}
OF_VLA_EVAL = {"parameters.send_state": "true", "formats.position": "other", "ignored": "x"}
OF_CHECKPOINTS = {"batch_size": 2, "precision": "bf16", "compile": "true"}
ALL = OF_MESSAGES | CONVERSIONS | NOT_FOR_THE_TOY | OF_SERVERS | OF_VLA_EVAL | OF_CHECKPOINTS
OF_CLASSES = {"arguments.size": 1, "timeout": 1}


class Looks(Scripted):
    """Its actions follow from its frame, and its gripper opens and closes."""

    cameras = ("top",)

    def act(self, requests):
        frames = (request.observation.images["top"] for request in requests)
        sums = (np.arange(frame.size) ** 2 @ frame.ravel() for frame in frames)
        return [Reply(np.sin(total + np.arange(16).reshape(4, 4)) / 2) for total in sums]


def test_the_tables_here_have_every_key():
    config = load_config(EvalConfig, [*SHORT, "policy=python", "output=unused"]).policy
    assert config.message_keys() == []
    keys = {key for key, _ in config} - {"observation", "action", "name", "target"}
    keys |= {f"{name}.{key}" for name in ("observation", "action") for key, _ in vars(config)[name]}
    tables = {key if key in keys else key.partition(".")[0] for key in ALL | OF_CLASSES}
    assert keys == tables


def test_every_conversion_changes_what_a_subclass_does(tmp_path):
    policy = ["policy=python", f"policy.target={__name__}:Looks", "benchmark.cameras=[top,wrist]"]
    settings = ["timeout=300", *(f"{key}={value}" for key, value in CONVERSIONS.items())]
    for number, setting in enumerate(settings):
        run_short(tmp_path / str(number), None, *policy, "episodes=1", f"policy.{setting}")
    hashes = {outcomes(folder)[0]["actions_hash"] for folder in tmp_path.iterdir()}
    assert len(hashes) == len(settings)
    with pytest.raises(InputError, match="flip"):
        run_short(tmp_path / "0", None, *policy, "episodes=1", "policy.observation.flip=both")


@pytest.mark.parametrize(
    ("policy", "refused"),
    [
        (SUBCLASS, {key: value for key, value in ALL.items() if key not in CONVERSIONS}),
        (CLASS, OF_SERVERS | OF_VLA_EVAL | OF_CHECKPOINTS | {"observation.pad": "false"}),
        (SERVERS[0], OF_VLA_EVAL | OF_CHECKPOINTS | {"arguments.size": 1}),
        (SERVERS[1], OF_CHECKPOINTS | {"arguments.size": 1}),
        (["policy=open_loop"], ALL | OF_CLASSES),
        (["policy=expert"], {k: v for k, v in (ALL | OF_CLASSES).items() if k != "chunk"}),
        (["policy=random"], {k: v for k, v in (ALL | OF_CLASSES).items() if k != "chunk"}),
    ],
    ids=["subclass", "class", "openpi", "vla_eval", "open_loop", "expert", "random"],
)
def test_what_a_policy_would_ignore_is_refused(cli, tmp_path, no_simulator, policy, refused):
    for setting in (*(f"policy.{key}={value}" for key, value in refused.items()), "device=cuda"):
        assert cli("eval", *SHORT, *policy, setting, f"output={tmp_path}").refusal, setting


def test_a_checkpoint_or_an_object_refuses_the_keys_of_other_policies(tmp_path, no_simulator):
    for key, value in (ALL | OF_CLASSES).items():
        with pytest.raises(InputError, match="policy"):
            run_short(tmp_path, Scripted(), f"policy.{key}={value}")


def test_a_timeout_that_is_given_overrules_a_subclasss_own(tmp_path):
    slow = ["policy.arguments.timeout=100", "policy.timeout=0.5"]
    config = load_config(EvalConfig, [*SHORT, *SUBCLASS, *slow, f"output={tmp_path}"])
    assert load_class(config.policy).timeout == 0.5


def test_exact_keeps_a_users_policy_out_of_batches(tmp_path):
    class Counting(Scripted):
        largest = 0

        def act(self, requests):
            time.sleep(0.02)  # Lets the other workers' requests gather.
            self.largest = max(self.largest, len(requests))
            return [keep_still(1) for _ in requests]

    settings = ["workers=3", "benchmark.horizon=40"]
    run_short(tmp_path / "a", batched := Counting(max_batch=3), *settings)
    run_short(tmp_path / "b", exact := Counting(max_batch=3), *settings, "exact=true")
    assert (batched.largest > 1, exact.largest) == (True, 1)


def test_videos_of_a_finished_run_are_filmed_from_its_actions(cli, tmp_path, monkeypatch):
    filmed = {}
    monkeypatch.setattr(filming, "write_video", lambda path, *video: filmed.update({path: video}))
    command = ["eval", *SHORT, "policy=random"]
    cli(*command, "videos=2", f"output={tmp_path / 'at_once'}")
    cli(*command, f"output={tmp_path / 'later'}")
    before = outcomes(tmp_path / "later")
    assert cli(*command, "videos=2", f"output={tmp_path / 'later'}").status == 0
    assert [path.parts[-3] for path in filmed] == ["at_once"] * 2 + ["later"] * 2
    np.testing.assert_equal([*filmed.values()][:2], [*filmed.values()][2:])
    assert outcomes(tmp_path / "later") == before


@pytest.mark.parametrize("setting", ["traces=true", "interactions=true"])
def test_a_recording_that_is_too_late_is_refused(cli, tmp_path, setting):
    command = ["eval", *SHORT, "policy=random", f"output={tmp_path}"]
    cli(*command)
    assert mentions(cli(*command, setting).refusal, setting, "another output folder")
