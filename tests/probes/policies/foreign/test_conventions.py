import importlib
import io
import json
import re
import subprocess

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from vla_eval.protocol import messages as theirs

from envs import Observation, find_benchmark
from probes import EvalConfig, InputError, load_config
from probes.policies.conversion import Conversion, Converter
from probes.policies.foreign import messages
from probes.policies.foreign.conventions import Conventions
from probes.policies.foreign.handshake import Handshake
from probes.policies.replies import PolicyError
from tests.helpers import ROOT, mentions

SHIPPED = {
    f"{dialect}_{robot}": benchmark
    for dialect in ("openpi", "vla_eval")
    for robot, benchmark in [
        ("libero", "libero_goal"),
        ("calvin", "calvin_d_d"),
        ("widowx", "simpler_widowx"),
    ]
}


def config_of(policy, *settings, benchmark=None):
    config = load_config(EvalConfig, [f"policy={policy}", *settings, "output=x"]).policy
    return config, find_benchmark(benchmark or SHIPPED[policy]).protocol


def converter_of(policy, *settings, benchmark=None):
    config, protocol = config_of(policy, *settings, benchmark=benchmark)
    return Converter(Conversion.of(config), protocol)


def conventions_of(policy, *settings, benchmark=None):
    config, protocol = config_of(policy, *settings, benchmark=benchmark)
    rng = np.random.default_rng(0)
    frames = {
        c.name: rng.integers(0, 256, (c.height, c.width, 3), np.uint8) for c in protocol.cameras
    }
    state = np.arange(len(protocol.proprioception), dtype=np.float32) + 1
    return Conventions(config, protocol), Observation(frames, state, "do it", "key")


def shapes(message):
    if isinstance(message, dict):
        return {key: shapes(value) for key, value in message.items()}
    return message.shape if isinstance(message, np.ndarray) else message


def test_the_libero_configs_send_what_each_tools_own_client_sends():
    openpi, seen = conventions_of("openpi_libero")
    assert shapes(openpi.write_observation(seen, True)) == {
        "observation/image": (224, 224, 3),
        "observation/wrist_image": (224, 224, 3),
        "observation/state": (8,),
        "prompt": "do it",
    }
    assert len(converter_of("openpi_libero").actions(np.zeros((10, 7)))) == 5
    message = conventions_of("vla_eval_libero")[0].write_observation(seen, True)
    assert shapes(message) == {
        "images": {"agentview": (256, 256, 3), "wrist": (256, 256, 3)},
        "states": (8,),
        "task_description": "do it",
    }
    assert next(iter(message["images"])) == "agentview"  # Servers take the first for the main one.


@pytest.mark.parametrize(
    ("policy", "sent", "executed"),
    [
        ("vla_eval_libero", [0.5] * 6 + [0], [0.5] * 6 + [1]),
        ("vla_eval_libero", [0.5] * 6 + [-0.1], [0.5] * 6 + [-1]),
        ("vla_eval_calvin", [0.01] * 6 + [0.1], [0.5] * 3 + [0.2] * 3 + [1]),
        ("vla_eval_calvin", [0] * 7, [0] * 6 + [-1]),
        ("vla_eval_widowx", [0.01] * 6 + [0.5], [0.01] * 6 + [-1]),
        ("openpi_widowx", [0.01] * 6 + [0.6], [0.01] * 6 + [1]),
    ],
)
def test_actions_become_what_each_tools_own_benchmark_executes(policy, sent, executed):
    reply = conventions_of(policy)[0].read_reply({"actions": np.array(sent)}, 1)
    np.testing.assert_allclose(converter_of(policy).actions(reply.actions), [executed], rtol=1e-6)


def test_leaving_one_camera_out_keeps_the_rest():
    setting = "policy.observation.images.gripper=null"
    assert conventions_of("vla_eval", setting, benchmark="calvin_d_d")[0].cameras == ["static"]
    assert conventions_of("vla_eval_calvin", setting)[0].cameras == ["static"]


def test_the_state_is_picked_by_name():
    calvin, seen = conventions_of("vla_eval_calvin")
    assert calvin.write_observation(seen, False)["states"].tolist() == [1, 2, 3, 4, 5, 6, 7, 15]
    widowx, seen = conventions_of("openpi_widowx")
    state = widowx.write_observation(seen, False)["observation/state"]
    assert state.tolist() == [1, 2, 3, 4, 5, 6, 0, 7]


@pytest.mark.sims
def test_frames_are_padded_as_by_openpis_own_client(openpi_python):
    conventions, seen = conventions_of("openpi_widowx")
    code = (
        "import sys, numpy as np; from openpi_client.image_tools import resize_with_pad;"
        "frame = np.frombuffer(sys.stdin.buffer.read(), np.uint8).reshape(480, 640, 3);"
        "sys.stdout.buffer.write(resize_with_pad(frame, 224, 224).tobytes())"
    )
    frame = seen.images["3rd_view_camera"].tobytes()
    padded = subprocess.check_output([openpi_python, "-c", code], input=frame)
    message = conventions.write_observation(seen, False)
    assert message["observation/image"].tobytes() == padded
    served = conventions.read_observation(message, ["3rd_view_camera"], state=False)
    assert served.images["3rd_view_camera"].shape == (168, 224, 3)


@pytest.mark.parametrize("flip", ["none", "vertical", "horizontal", "both"])
def test_serving_undoes_what_a_client_does(flip):
    settings = [f"policy.observation.flip={flip}", "policy.observation.channels_first=true"]
    settings += ["policy.action.gripper=[0,1]", "policy.action.scale=[2,2,2,4,4,4,1]"]
    conventions, seen = conventions_of("openpi", *settings, benchmark="calvin_d_d")
    converter = converter_of("openpi", *settings, benchmark="calvin_d_d")
    message = conventions.write_observation(converter.observation(seen), False)
    row, column = (-1 if flip in (axis, "both") else 0 for axis in ("vertical", "horizontal"))
    assert (message["images"]["static"][:, 0, 0] == seen.images["static"][row, column]).all()
    back = conventions.read_observation(message, ["static", "gripper"], state=True)
    np.testing.assert_equal(vars(back), vars(seen))
    chunk = np.array([[0.5] * 6 + [1], [0.25] * 6 + [-1]], np.float32)
    sent = conventions.write_reply(chunk, 1)
    assert sent["actions"][:, [0, 6]].tolist() == [[0.25, 0], [0.125, 1]]
    np.testing.assert_array_equal(
        converter.actions(conventions.read_reply(sent, None).actions), chunk
    )


def test_a_served_probe_finds_calvins_subtask_from_its_sentence():
    conventions, seen = conventions_of("vla_eval_calvin")
    message = {
        **conventions.write_observation(seen, False),
        "task_description": "pull the handle to open the drawer",
    }
    assert conventions.read_observation(message, [], state=False).task_key == "open_drawer"
    with pytest.raises(InputError, match="joint_1"):
        conventions.require_carried(["static"], state=True)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("policy.observation.images.wrist=x", "camera.*'wrist'"),
        ("policy.observation.state_values=[x,w]", "state_values.*'w'"),
        ("policy.action.scale=[1,2]", "policy.action.scale"),
        ("policy.observation.state=prompt", "'prompt'.*twice"),
        ("policy.action.gripper=[1,1]", "gripper.*different"),
    ],
)
def test_conventions_that_do_not_fit_are_refused(setting, message):
    with pytest.raises(InputError, match=message):
        conventions_of("openpi_libero", setting)


def test_vla_evals_own_codec_agrees_with_ours():
    payload = {"image": np.arange(48, dtype=np.uint8).reshape(4, 4, 3), "state": np.ones(2)}
    sent = theirs.pack_message(theirs.Message(theirs.MessageType.OBSERVATION, payload, 3))
    np.testing.assert_equal(messages.unpack_vla_eval(sent), ("observation", payload, 3))
    np.testing.assert_equal(
        theirs.unpack_message(messages.pack_vla_eval("action", payload, 3)).payload, payload
    )


def test_messages_hold_no_objects_and_no_image_bombs():
    with pytest.raises(PolicyError, match="not allowed"):
        messages.unpack(msgpack.packb({"__ndarray__": 1, "dtype": "O", "data": b"", "shape": [1]}))
    Image.new("1", (5000, 5000)).save(png := io.BytesIO(), "PNG")
    with pytest.raises(PolicyError, match="over 64 MiB"):
        messages.unpack(msgpack.packb({"__image__": 1, "format": "png", "data": png.getvalue()}))


@given(st.integers(0, 10**4), st.binary(max_size=3))
def test_a_damaged_reply_is_read_or_is_the_policys_error(place, damage):
    whole = messages.pack_openpi({"actions": np.ones((2, 7), np.float32), "manipaudit": {}})
    place %= len(whole)
    try:
        read = messages.unpack(whole[:place] + damage + whole[place + len(damage) :])
        assert CONVERTER.actions(PLAIN.read_reply(read, 1).actions).shape[1] == 7
    except PolicyError:
        pass


PLAIN = conventions_of("openpi", benchmark="libero_goal")[0]
CONVERTER = converter_of("openpi", benchmark="libero_goal")


def test_a_users_file_extends_a_config_and_the_command_line_overrules_it(tmp_path):
    text = (
        "extends: openpi_libero\nchunk: 3\ntimeout: 9\nobservation:\n  images: {agentview: a.b}\n"
    )
    (path := tmp_path / "my policy.yaml").write_text(text, "utf-16")
    typed = [f"policy={path}", "policy.observation.images={agentview:top}", "output=x"]
    assert load_config(EvalConfig, typed).policy.observation.images["agentview"] == ["top"]
    settings = ["policy.chunk=2", "policy.observation.images.frontview=[c,d]", "output=x"]
    config = load_config(EvalConfig, [f"policy={path}", *settings]).policy
    assert (config.name, config.chunk, config.timeout) == ("openpi", 2, 9)
    assert config.observation.images == {
        "agentview": ["a.b"],
        "robot0_eye_in_hand": ["observation/wrist_image"],
        "frontview": ["c", "d"],
    }
    assert config.observation.size == (224, 224)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("chunk: 3", "extends: openpi"),
        ("extends: opnpi", "'openpi'"),
        ("extends: openpi\nchunck: 3", "'policy.chunk'"),
        ("extends: openpi\nchunk: 3\nchunk: 4", "chunk twice"),
        ("extends: python\ntarget: os:system", "policy.target"),
        ("extends: openpi\nchunk: !!python/name:os.system", "cannot be read"),
        ("extends: openpi\nchunk: !!bool x", "cannot be read"),
        ("extends: &a openpi\nchunk: *a", "alias"),
        (json.dumps({"extends": "x" * 70_000}), "over the limit"),
    ],
    ids=range(9),
)
def test_a_bad_file_gets_one_message(tmp_path, cli, text, message):
    (path := tmp_path / "policy.yml").write_text(text)
    assert message in cli("eval", f"policy={path}", "output=x").refusal


def declared(module, **attributes):
    """What one of vla-eval's own servers would say in its handshake, without loading its model."""
    classes = vars(importlib.import_module(f"vla_eval.model_servers.{module}")).values()
    (kind,) = (
        c
        for c in classes
        if getattr(c, "__module__", "").endswith(module) and hasattr(c, "predict")
    )
    server = object.__new__(kind)
    vars(server).update(attributes)
    return {
        "observation_params": server.get_observation_params(),
        "action_spec": {part: spec.to_dict() for part, spec in server.get_action_spec().items()},
    }


STARVLA = {
    "libero": {"send_wrist_image": True},
    "calvin": {},
    "widowx": {"success_mode": "truncation", "max_episode_steps": 120},
}
# Each server's module, and the attributes that vla-eval's config for a benchmark gives it.
SERVERS = {
    "OpenVLA": lambda robot: declared("openvla"),
    "CogACT": lambda robot: declared("dexbotic.cogact"),
    "GR00T": lambda robot: declared(
        "groot", invert_gripper=robot == "libero", _extra_obs_params={}
    ),
    "starVLA": lambda robot: declared("starvla", _observation_params=STARVLA[robot]),
    "X-VLA": lambda robot: declared(
        "xvla", benchmark_profile=robot, output_action_dim=7, _euler_offset=None
    ),
}
DOCUMENTED = [
    (server, *row[1:])
    for row in re.findall(
        r"^\| (.+?) \| `(vla_eval_\w+)` \| (?:`(.*?)`)?",
        (ROOT / "docs/policies.md").read_text(),
        re.M,
    )
    for server in row[0].split(", ")
]


def shake_hands(server, policy, *settings):
    config, protocol = config_of(policy, *settings)
    handshake = Handshake(config)
    handshake.receive(SERVERS[server](policy.rpartition("_")[2]))
    handshake.check(protocol, protocol.tasks, Conventions(config, protocol).sent)


def test_the_documented_settings_meet_what_vla_evals_servers_declare():
    assert {server for server, *_ in DOCUMENTED} == set(SERVERS)
    for server, policy, settings in DOCUMENTED:
        shake_hands(server, policy, *settings.split())


def test_all_mismatches_are_listed_at_once():
    with pytest.raises(InputError) as refusal:
        shake_hands("GR00T", "vla_eval_widowx")
    asked = ["send_state", "max_episode_steps", "success_mode", "deterministic_episodes"]
    assert mentions(str(refusal.value), *asked)
    with pytest.raises(InputError, match=r"state_values(.|\n)*action.scale"):
        conventions_of(
            "openpi_libero", "policy.observation.state_values=[w]", "policy.action.scale=[1]"
        )


@pytest.mark.parametrize("setting", ["absolute=true", "rotation=euler"])
def test_a_conversion_that_contradicts_the_server_is_refused(setting):
    ((_, policy, settings),) = (row for row in DOCUMENTED if row[0] == "OpenVLA")
    with pytest.raises(InputError, match=f"policy.action.{setting.partition('=')[0]}"):
        shake_hands("OpenVLA", policy, *settings.split(), f"policy.action.{setting}")


def test_a_sentence_that_tasks_share_gives_no_tasks_key():
    config, protocol = config_of("openpi_libero", benchmark="libero_90")
    sentences = [task.instruction for task in protocol.tasks]
    for task in protocol.tasks:
        message = {"prompt": task.instruction}
        key = Conventions(config, protocol).read_observation(message, [], False).task_key
        assert key == (task.name if sentences.count(task.instruction) == 1 else task.instruction)
