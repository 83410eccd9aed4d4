"""LIBERO-Plus: 10,030 variants of LIBERO's 40 tasks in seven dimensions, one episode of each."""

from __future__ import annotations

import math

from ...benchmark import Perturbations
from ...protocol import Condition
from .clones import Clone
from .plus_order import COUNTS, DIMENSIONS, official_order
from .variants import BASE, worded_protocols

CLONE = Clone("LIBERO-Plus", "MANIPAUDIT_LIBERO_PLUS", "sylvestf/LIBERO-plus")

_DESCRIPTIONS = {
    "official": "The variants of all seven dimensions",
    "camera": "The scene's camera is moved or turned",
    "robot": "The arm settles into another pose",
    "language": "The instruction is reworded",
    "light": "The lights are changed",
    "background": "The table, floor or walls have another texture",
    "noise": "The scene's camera is blurred or fogged",
    "layout": "Objects are added, or the target is moved",
}
_FLAW = "outside the language variants, the instruction ends with the perturbation's name."
_STARTS = {
    "official": {task: sum(counts.values()) for task, counts in COUNTS.items()},
    **{name: {task: counts[name] for task, counts in COUNTS.items()} for name in DIMENSIONS},
}
_MEANS = {name: math.ceil(sum(starts.values()) / len(starts)) for name, starts in _STARTS.items()}
_MOST = max(count for counts in COUNTS.values() for count in counts.values())


# Every variant starts from its task's first init state, so the base condition does too. Otherwise a
# drop could come from that state alone.
_CONDITIONS = (
    *(
        Condition(name, text, paired=True, episodes=_MEANS[name], test_starts=_MEANS[name])
        for name, text in _DESCRIPTIONS.items()
    ),
    Condition(BASE, "LIBERO's first init state, unperturbed", True, episodes=_MOST, layouts=1),
)

PROTOCOLS = worded_protocols("libero_plus", _CONDITIONS, _MEANS["official"], _FLAW)
PERTURBED = Perturbations(
    BASE,
    lambda task, index: official_order(task)[index][0],
    _STARTS,
    note=(
        "Outside `layout`, a task's variants share one arrangement of objects. A score's interval "
        "and a test between policies cover the draw of variants, and not other arrangements."
    ),
)
