"""The chains of five subtasks, and the scene that each starts from. None needs the simulator.

Random numbers come from RandomState, as upstream's do. numpy promises never to change its output.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from functools import cache

import numpy as np
import numpy.typing as npt

from ..episode import Episode
from .subtasks import COLOURS, SUBTASKS, State

Vector = npt.NDArray[np.float64]
Chain = tuple[str, ...]

CHAINS = 1000
LENGTH = 5

# The hand's pose, the fingers' gap, the seven joints and the last gripper command.
ROBOT = (
    *(0.02586889, -0.2313129, 0.5712808, 3.09045411, -0.02908596, 1.50013585, 0.07999963),
    *(-1.21779124, 1.03987629, 2.11978254, -2.34205014, -0.87015899, 1.64119093, 0.55344928, 1.0),
)
BLOCKS = {colour: slice(6 + 6 * i, 12 + 6 * i) for i, colour in enumerate(COLOURS)}  # In a scene.

STATES = tuple(
    State(led, bulb, slider, drawer, red, blue, pink)
    for led, bulb, slider, drawer in itertools.product(
        (0, 1), (0, 1), ("right", "left"), ("closed", "open")
    )
    for red, blue, pink in itertools.product(("table", "slider_right", "slider_left"), repeat=3)
    if (shelved := [place for place in (red, blue, pink) if place != "table"])
    and len(shelved) == len(set(shelved))
)

_NAMES = tuple(SUBTASKS)
_SHELVES = {
    "slider_left": (-0.240851662, 0.0924044687, 0.460990009),
    "slider_right": (0.070341633, 0.0924044687, 0.460990009),
}
_TABLE = ((0.0500000896, -0.120000177, 0.459990009), (0.229995412, -0.11999514, 0.45999001))
_TABLE_RANGE = ((0.0, -0.15, 0.46, 0, 0, -math.pi), (0.35, -0.03, 0.46, 0, 0, math.pi))


def official_state(index: int) -> State:
    """The symbolic state from which that official episode starts."""
    return STATES[_official_order()[index % CHAINS][0]]


def official_chain(index: int) -> Chain:
    number, position = _official_order()[index % CHAINS]
    return _official_chains(number)[position]


def draw_chains(start: State, stream: np.random.RandomState) -> Iterator[Chain]:
    """Draw five different subtasks until they can be done in turn."""
    while True:
        drawn = stream.permutation(len(_NAMES))[:LENGTH].tolist()
        state: State | None = start
        for index in drawn:
            if state is None or (state := _after(state, index)) is None:
                break
        chain = tuple(_NAMES[index] for index in drawn) if state else ()
        if chain and len({SUBTASKS[name].kind for name in chain}) == LENGTH:
            yield chain


@cache
def official_scene(state: State) -> tuple[float, ...]:
    """The slider, drawer, button, switch, bulb and LED, then each block's place and angles."""
    stream = np.random.RandomState(_seed_of(state))
    first, second = (_TABLE[index] for index in stream.permutation(2))
    scene = [
        0.28 if state.slider == "left" else 0.0,
        0.22 if state.drawer == "open" else 0.0,
        0.0,
        0.088 if state.lightbulb else 0.0,
        state.lightbulb,
        state.led,
    ]
    spots = {"red": first, "blue": second if state.red == "table" else first, "pink": second}
    for colour in COLOURS:
        yaw = stream.uniform(math.pi / 2 - math.pi / 8, math.pi / 2 + math.pi / 8)
        scene += [*_SHELVES.get(getattr(state, colour), spots[colour]), 0.0, 0.0, yaw]
    return tuple(scene)


def resampled_scenes(state: State, episode: Episode) -> Iterator[Vector]:
    """Endless copies of the official scene, each with new poses for the blocks on the table."""
    stream = episode.stream("start")
    while True:
        scene = np.array(official_scene(state))
        for colour in state.blocks("table"):
            scene[BLOCKS[colour]] = stream.uniform(*_TABLE_RANGE)
        yield scene


@cache
def _official_order() -> list[tuple[int, int]]:
    """Each episode's state, and the position of its chain among that state's."""
    shares = np.array_split(range(CHAINS), len(STATES))
    slots = [(number, i) for number, share in enumerate(shares) for i in range(len(share))]
    return [slots[index] for index in np.random.RandomState(0).permutation(CHAINS)]


@cache
def _official_chains(number: int) -> list[Chain]:
    """Upstream seeds each state separately, so an episode needs only its state's 5 or 6 chains."""
    chains = draw_chains(STATES[number], np.random.RandomState(number))
    return list(itertools.islice(chains, math.ceil(CHAINS / len(STATES))))


@cache
def _after(state: State, index: int) -> State | None:
    return SUBTASKS[_NAMES[index]].after(state)


def _seed_of(state: State) -> int:
    """Upstream's seed: pyhash's FNV-1, which unlike standard FNV starts from 0 and reads UTF-16."""
    value = 0
    for byte in f"dict_values({[*state, 0]})".encode("utf-16-le"):
        value = (value * 16777619) % 2**32 ^ byte
    return value
