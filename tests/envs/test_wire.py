import os
import resource

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from envs import wire


def send(message, frames):
    encoded = wire.encode(message, frames)
    return wire.decode(encoded[wire.HEADER.size :], frames), len(encoded)


@pytest.fixture(scope="module")
def frames():
    yield (descriptor := os.memfd_create("test"))
    os.close(descriptor)


@given(st.lists(st.tuples(st.integers(0, 200), st.sampled_from("Bfd"), st.booleans()), max_size=5))
def test_arrays_of_any_size_and_layout_arrive_whole_and_outlast_the_next_message(frames, kinds):
    rng = np.random.default_rng(0)
    arrays = [rng.integers(256, size=(side, side, 3)).astype(kind) for side, kind, _ in kinds]
    arrays = [a[::-1].T if turned else a for a, (*_, turned) in zip(arrays, kinds, strict=True)]
    received, _ = send(arrays, frames)
    send([np.zeros(10**6, np.uint8)], frames)
    for sent, got in zip(arrays, received, strict=True):
        np.testing.assert_array_equal(got, sent, strict=True)
        assert got.flags.writeable


def test_frames_bypass_the_socket_unless_a_limit_on_files_forbids_it(frames):
    images = {"front": np.full((256, 256, 3), 7, np.uint8), "wrist": np.ones((256, 256, 3), "B")}
    assert send(images, frames)[1] < 100
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limits[1]))
    try:
        received, length = send(images, frames)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert length > 256 * 256 * 3
    np.testing.assert_equal(received, images)
