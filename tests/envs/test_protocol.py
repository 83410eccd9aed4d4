import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as arrays

from envs import Episode, InputError, Observation, find_benchmark, wire
from envs.episode import hash_start, hash_state

MT10 = find_benchmark("metaworld_mt10")


def test_protocols_are_readable_without_importing_a_simulator_or_probes():
    code = "import sys, envs, envs.worker; envs.all_benchmarks(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"metaworld", "mujoco", "probes", "pydantic", "torch"} & set(loaded)


def test_only_real_changes_count_as_overrides():
    protocol = MT10.configure({"horizon": 500, "seed": 0, "shadows": True, "image_size": 64})
    assert protocol.overrides == {"shadows": True, "image_size": 64}


def test_a_worker_rebuilds_the_same_protocol_from_its_overrides():
    protocol = MT10.configure({"image_size": 64, "cameras": ["topview", "corner4"], "horizon": 9})
    assert [(c.name, c.width) for c in protocol.cameras] == [("topview", 64), ("corner4", 64)]
    assert MT10.configure(protocol.overrides) == protocol


@pytest.mark.parametrize(
    ("overrides", "hint"), [({"cameras": ["corner9"]}, "corner"), ({"shadow": True}, "shadows")]
)
def test_an_unknown_override_suggests_the_nearest(overrides, hint):
    with pytest.raises(InputError, match=rf"'{hint}\w?'\?"):
        MT10.configure(overrides)


def test_every_field_and_purpose_moves_the_seed():
    episode = Episode("b", "official", "test", "t", 1, 0)
    changes = {
        "benchmark": "c",
        "condition": "fresh",
        "split": "train",
        "task": "u",
        "index": 0,
        "seed": 1,
    }
    others = [replace(episode, **{key: value}) for key, value in changes.items()]
    seeds = {other.derive_seed("start") for other in [episode, *others]}
    assert len(seeds | {episode.derive_seed("policy")}) == 8


def test_a_start_hash_ignores_the_last_bit_and_a_state_hash_does_not():
    values, nudged = [0.3, 0.0], [np.nextafter(0.3, 1), -1e-17]
    assert hash_start("t", values) == hash_start("t", nudged)
    assert hash_start("t", values) != hash_start("t", [0.3, 1e-8])
    assert hash_state("t", values) != hash_state("t", nudged)


@given(
    arrays.arrays(
        arrays.floating_dtypes() | arrays.integer_dtypes(), arrays.array_shapes(min_side=0)
    )
)
def test_arrays_cross_the_wire_unchanged(array):
    message = wire.encode(Observation({"camera": array.T}, array, "añ \0", "key"))
    assert wire.HEADER.unpack(message[:4]) == (len(message) - 4,)
    received = wire.decode(message[4:])
    np.testing.assert_array_equal(received.images["camera"], array.T, strict=True)
    assert received.instruction == "añ \0"
    assert received.proprioception.flags.writeable
