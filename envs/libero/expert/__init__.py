"""LIBERO's scripted expert, which composes a few skills from a task's goal.

It keeps no memory. Each action follows from the present state, so it recovers when it is
disturbed, and a policy can learn it.
"""

from __future__ import annotations

import typing

import numpy as np

from ...errors import SetupError
from ...progress import Floats
from ..scene import Scene
from . import carrying, fixtures
from .motion import OPEN, Command
from .world import World

_CARRIES = {
    "basket": carrying.CarryToBasket,
    "desk_caddy": carrying.CarryToCaddy,
    "microwave": carrying.CarryToMicrowave,
    "wooden_cabinet": carrying.CarryToCabinetTop,
    "wine_rack": carrying.CarryToRack,
}


class Skill(typing.Protocol):
    def command(self) -> Command | None:
        """The next command, or None while its part of the goal is achieved."""


class Expert:
    def __init__(self, scene: Scene) -> None:
        self._world = World(scene)
        goals = scene.env.parsed_problem["goal_state"]
        in_order = sorted(goals, key=lambda goal: {"turnon": 0, "close": 2}.get(goal[0], 1))
        self._skills = [skill for goal in in_order for skill in self._skills_for(goal, goals)]

    def action(self) -> Floats:
        commands = (skill.command() for skill in self._skills)
        wait = Command(np.zeros(3), self._world.hand_rotation, OPEN)
        return next(filter(None, commands), wait).action(self._world)

    def _skills_for(self, goal: list[str], goals: list[list[str]]) -> list[Skill]:
        world, relation, target = self._world, goal[0], goal[-1]
        if relation == "turnon":
            return [fixtures.TurnKnob(world, target)]
        if relation == "open":
            return [fixtures.OpenDrawer(world, target)]
        if relation == "close":
            is_door = world.category(target) == "microwave"
            return [(fixtures.ShutDoor if is_door else fixtures.ShutDrawer)(world, target)]
        if len(goal) < 3:
            raise SetupError(f"LIBERO's expert has no skill for the goal {' '.join(goal)}.")
        if world.category(goal[1]) == "plate":
            return [fixtures.Slide(world, goal)]
        sharing = [other for other in goals if other[2:] == [target]]
        place = 2 * sharing.index(goal) / (len(sharing) - 1) - 1 if len(sharing) > 1 else 0.0
        start = world.env.parsed_problem["initial_state"]
        if relation == "in" and world.category(target).endswith("cabinet"):
            if ["open", target] in start:
                return [carrying.CarryToDrawer(world, goal, place)]
            return [
                fixtures.OpenDrawer(world, target),
                carrying.CarryToTopDrawer(world, goal, place),
            ]
        if drawer := next((fact[2] for fact in start if fact[:2] == ["in", goal[1]]), None):
            return [carrying.CarryFromDrawer(world, goal, place, drawer)]
        return [_CARRIES.get(world.category(target), carrying.Carry)(world, goal, place)]
