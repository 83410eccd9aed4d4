"""How many variants of each kind LIBERO-Plus has of each task, and the order in which we play them.

The order is fixed, and any task's first episodes are a sample stratified by dimension.
"""

from __future__ import annotations

from functools import cache

from ..tasks import SUITES

# In the order of its paper's table.
DIMENSIONS = ("camera", "robot", "language", "light", "background", "noise", "layout")

# A row for each task, and a column for each dimension.
_ROWS = {
    "libero_spatial": (
        (6, 32, 46, 42, 29, 32, 44),
        (37, 38, 32, 10, 10, 34, 37),
        (35, 35, 28, 50, 46, 35, 38),
        (49, 24, 42, 24, 31, 31, 45),
        (48, 40, 37, 44, 26, 40, 45),
        (46, 32, 32, 34, 35, 37, 40),
        (42, 27, 46, 31, 20, 34, 32),
        (43, 43, 35, 32, 41, 41, 34),
        (33, 37, 45, 4, 6, 28, 27),
        (37, 42, 47, 21, 14, 39, 43),
    ),
    "libero_object": (
        (21, 42, 23, 41, 32, 42, 41),
        (20, 39, 34, 4, 5, 44, 27),
        (47, 40, 36, 32, 25, 42, 42),
        (47, 38, 26, 49, 47, 41, 44),
        (47, 38, 37, 13, 11, 43, 25),
        (50, 38, 36, 22, 13, 44, 48),
        (49, 42, 28, 45, 21, 44, 44),
        (48, 40, 42, 26, 32, 39, 45),
        (41, 34, 49, 31, 22, 42, 38),
        (26, 47, 43, 34, 40, 41, 49),
    ),
    "libero_goal": (
        (21, 43, 46, 42, 30, 42, 44),
        (32, 38, 19, 4, 6, 29, 28),
        (40, 40, 39, 28, 41, 38, 44),
        (48, 45, 50, 50, 45, 41, 45),
        (50, 43, 44, 13, 13, 46, 34),
        (49, 40, 39, 36, 27, 33, 46),
        (49, 47, 48, 25, 32, 47, 43),
        (46, 37, 40, 21, 11, 29, 48),
        (31, 37, 35, 26, 30, 32, 44),
        (42, 39, 50, 34, 46, 42, 49),
    ),
    "libero_10": (
        (20, 41, 45, 13, 13, 46, 34),
        (32, 35, 21, 18, 35, 35, 34),
        (47, 44, 41, 42, 33, 48, 26),
        (48, 44, 47, 49, 45, 48, 23),
        (47, 38, 42, 33, 44, 48, 35),
        (46, 34, 28, 22, 13, 46, 48),
        (46, 42, 46, 31, 39, 44, 35),
        (50, 39, 41, 4, 8, 39, 13),
        (43, 34, 30, 24, 31, 46, 25),
        (40, 42, 42, 38, 28, 49, 39),
    ),
}
COUNTS = {
    task: dict(zip(DIMENSIONS, row, strict=True))
    for suite, rows in _ROWS.items()
    for task, row in zip(SUITES[suite], rows, strict=True)
}

_GOLDEN = (5**0.5 - 1) / 2


@cache
def official_order(task: str) -> list[tuple[str, int]]:
    """Each official episode's dimension, and its index within that dimension's condition.

    Each dimension's variants are spread evenly over the task's episodes. Their offsets differ
    between tasks, so that even short samples add up to the right shares.
    """
    number = list(COUNTS).index(task)
    places = {
        (dimension, index): (index + (number * _GOLDEN + column / len(DIMENSIONS)) % 1) / count
        for column, (dimension, count) in enumerate(COUNTS[task].items())
        for index in range(count)
    }
    return sorted(places, key=places.__getitem__)
