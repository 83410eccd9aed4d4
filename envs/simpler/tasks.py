"""The four WidowX tasks, and the grids of 24 layouts on which they are officially scored."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

LAYOUTS = 24
CAMERA = "3rd_view_camera"

STACK = "widowx_stack_cube"
CARROT = "widowx_carrot_on_plate"
SPOON = "widowx_spoon_on_towel"
EGGPLANT = "widowx_put_eggplant_in_basket"

Place = tuple[float, float, float]  # x and y in the world, in metres, and yaw in radians.


@dataclass(frozen=True)
class WidowXTask:
    """`scene` is the class of that name in both simulators. It has `source` put on `target`.

    `grid` holds the two objects' places in each official episode. Independent starts are drawn
    between the corners of `area`, with the two at least `gap` apart. A `fixed_target` never moves.
    """

    instruction: str
    horizon: int
    scene: str
    source: str
    target: str
    grid: tuple[tuple[Place, Place], ...]
    area: tuple[tuple[float, float], tuple[float, float]] = ((-0.26, -0.10), (-0.06, 0.10))
    gap: float = 0.15
    fixed_target: bool = False


def _square(half_edge: float, *yaws: float) -> tuple[tuple[Place, Place], ...]:
    """Each ordered pair of a square's corners, with each yaw of the source."""
    corners = [(-0.16 + x, y) for x, y in itertools.product((-half_edge, half_edge), repeat=2)]
    pairs = itertools.permutations(corners, 2)
    return tuple(((*source, yaw), (*target, 0.0)) for source, target in pairs for yaw in yaws)


_SINK_GRID = tuple(
    ((-0.105 + x, 0.206 + y, yaw), (-0.125, 0.025, 0.0))
    for x in (-0.01, 0.01)
    for y in (-0.015, -0.005, 0.005, 0.015)
    for yaw in (0.0, math.pi / 4, -math.pi / 4)
)

TASKS = {
    STACK: WidowXTask(
        "stack the green block on the yellow block",
        horizon=60,
        scene="StackGreenCubeOnYellowCubeBakedTexInScene",
        source="baked_green_cube_3cm",
        target="baked_yellow_cube_3cm",
        grid=_square(0.05, 0.0) + _square(0.1, 0.0),
        gap=0.10,
    ),
    CARROT: WidowXTask(
        "put carrot on plate",
        horizon=60,
        scene="PutCarrotOnPlateInScene",
        source="bridge_carrot_generated_modified",
        target="bridge_plate_objaverse_larger",
        grid=_square(0.075, math.pi, -math.pi / 2),
    ),
    SPOON: WidowXTask(
        "put the spoon on the towel",
        horizon=60,
        scene="PutSpoonOnTableClothInScene",
        source="bridge_spoon_generated_modified",
        target="table_cloth_generated_shorter",
        grid=_square(0.075, 0.0, math.pi / 2),
    ),
    EGGPLANT: WidowXTask(
        "put eggplant into yellow basket",
        horizon=120,
        scene="PutEggplantInBasketScene",
        source="eggplant",
        target="dummy_sink_target_plane",
        grid=_SINK_GRID,
        area=((-0.155, 0.17), (-0.095, 0.24)),
        gap=0.0,
        fixed_target=True,
    ),
}
