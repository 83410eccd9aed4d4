"""Some frames of the demos, and what a policy replies to each of them."""

import asyncio
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from probes.data.store import (
    ACTIONS,
    FRAME_STEPS,
    PROPRIOCEPTION,
    DemoStore,
    PlacedDemo,
    camera_column,
)
from probes.envs import Observation, Protocol
from probes.policies.base import Policy, Request
from probes.policies.conversion import Chunk, Converter
from probes.policies.replies import PolicyError, checked_chunk, checked_info
from probes.policies.users_code import opened
from probes.rollout.replica import Replica

_FRAMES = 48


@dataclass(frozen=True)
class DemoFrame:
    """An observation as the benchmark would give it, and the rest of its demo's actions."""

    observation: Observation
    actions: Chunk


def choose_frames(
    store: DemoStore, demos: Sequence[PlacedDemo], protocol: Protocol
) -> list[DemoFrame]:
    """Evenly spaced over all the demos."""
    rows = [(demo, demo.first_frame + frame) for demo in demos for frame in range(demo.frames)]
    chosen = np.unique(np.linspace(0, len(rows) - 1, _FRAMES).round().astype(int))
    return [_read_frame(store, *rows[index], protocol) for index in chosen]


def _read_frame(store: DemoStore, demo: PlacedDemo, row: int, protocol: Protocol) -> DemoFrame:
    images = {}
    for camera in protocol.cameras:  # A store may keep its frames smaller than they are rendered.
        image = Image.fromarray(store.column(camera_column(camera.name))[row])
        images[camera.name] = np.array(image.resize((camera.width, camera.height)))
    instruction = store.sentence_of(demo)
    proprioception = np.array(store.column(PROPRIOCEPTION)[row])
    actions = store.rows_of(demo, ACTIONS)
    observation = Observation(images, proprioception, instruction, demo.task_key)
    return DemoFrame(observation, np.array(actions[store.column(FRAME_STEPS)[row] :]))


def as_given(frame: DemoFrame, policy: Policy, converter: Converter) -> Observation:
    """What `policy` would be given for this frame in a rollout."""
    seen = frame.observation
    read = list(seen.images if policy.cameras is None else policy.cameras)
    images = {name: seen.images[name].copy() for name in converter.cameras_to_render(read)}
    copy = replace(seen, images=images, proprioception=seen.proprioception.copy())
    return converter.observation(copy)


@contextmanager
def answering(policy: Policy) -> Iterator[Replica]:
    with opened(policy), closing(Replica(policy, batches=False)) as replica:
        yield replica


def ask(replica: Replica, frames: Sequence[DemoFrame], converter: Converter) -> list[Chunk]:
    """Each frame is the first of an episode of its own. The actions are not converted.

    Raises `PolicyError`, `TimeoutError` or `MachineryError`.
    """

    async def ask_each() -> list[Chunk]:
        return [
            await _ask_once(replica, as_given(frame, replica.policy, converter), seed)
            for seed, frame in enumerate(frames)
        ]

    return asyncio.run(ask_each())


async def _ask_once(replica: Replica, observation: Observation, seed: int) -> Chunk:
    handle = uuid.uuid4().hex
    try:
        await replica.begin(handle)
        await replica.instruct(handle, observation.instruction)
        reply = await replica.act(Request(observation, handle, seed, step=0))
    finally:
        replica.end(handle)
    checked_info(reply)
    if reply.give_up:
        raise PolicyError("It gave up.")
    return checked_chunk(reply.actions, width=None)
