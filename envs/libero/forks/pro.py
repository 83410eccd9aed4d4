"""LIBERO-Pro: each of LIBERO's 40 tasks under five perturbations, with 50 init states of each."""

from __future__ import annotations

from ...benchmark import Perturbations
from ...protocol import Condition
from ..tasks import SUITE_OF_TASK, SUITES
from .clones import Clone
from .variants import BASE, worded_protocols

CLONE = Clone("LIBERO-Pro", "MANIPAUDIT_LIBERO_PRO", "Zxy-MLlab/LIBERO-PRO")

# Each one's description, and the ending of its folders of task files.
PERTURBATIONS = {
    "language": ("The task file's sentence is reworded", "_lan"),
    "position": ("Objects swap places", "_swap"),
    "task": ("The same scene has another goal", "_task"),
    "object": ("Objects have another colour or size", "_object"),
    "environment": ("The objects stand in another room", "_env"),
}
_STATES = 50
_FLAW = "the policy is told the unperturbed task, even where the sentence or the goal has changed."


def perturbation_of(task: str, index: int) -> str:
    """That of a task's official episode `index`.

    Episodes cycle through the perturbations, and each task starts at a different one, so that a
    short run covers them evenly.
    """
    turn = index + SUITES[SUITE_OF_TASK[task]].index(task)
    return list(PERTURBATIONS)[turn % len(PERTURBATIONS)]


# Each folder has init states of its own, even where only the sentence changes, so none is paired.
_EVERY = _STATES * len(PERTURBATIONS)
_CONDITIONS = (
    Condition("official", "All five perturbations", paired=True, test_starts=_EVERY),
    *(
        Condition(name, description, paired=False, episodes=_STATES, test_starts=_STATES)
        for name, (description, _) in {BASE: ("LIBERO itself", ""), **PERTURBATIONS}.items()
    ),
)

PROTOCOLS = worded_protocols("libero_pro", _CONDITIONS, _EVERY, _FLAW)
PERTURBED = Perturbations(BASE, perturbation_of, new_goals=("task",))
