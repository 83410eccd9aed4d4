"""CALVIN's 34 subtasks: what each is called in evaluation, and what it does to a symbolic state."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

COLOURS = ("red", "blue", "pink")

_SLIDER = ("slider_left", "slider_right")


class State(NamedTuple):
    """In upstream's order, on which the seeds of the starts depend."""

    led: int
    lightbulb: int
    slider: str
    drawer: str
    red: str
    blue: str
    pink: str

    def blocks(self, *places: str) -> list[str]:
        return [colour for colour in COLOURS if getattr(self, colour) in places]


@dataclass(frozen=True)
class Subtask:
    """A chain has at most one subtask of each `kind`.

    `after` gives the state after the subtask, or None if it cannot be done or has two outcomes.
    """

    sentence: str
    kind: str
    after: Callable[[State], State | None]


def _change(needs: dict[str, object], **effect: object) -> Callable[[State], State | None]:
    """A subtask that needs an empty hand and the values in `needs`, and then has `effect`."""

    def after(state: State) -> State | None:
        possible = all(getattr(state, key) == value for key, value in needs.items())
        return _with(state, **effect) if possible and not state.blocks("grasped") else None

    return after


def _with(state: State, **changes: object) -> State:
    return state._replace(**changes)  # type: ignore[arg-type]


def _lift_from_slider(colour: str) -> Callable[[State], State | None]:
    def after(state: State) -> State | None:
        uncovered = "slider_left" if state.slider == "right" else "slider_right"
        return _change({colour: uncovered}, **{colour: "grasped"})(state)

    return after


def _place_in_slider(state: State) -> State | None:
    # Upstream records the block on the side that the door covers. Its chains depend on that.
    grasped = state.blocks("grasped")
    return _with(state, **{grasped[0]: f"slider_{state.slider}"}) if grasped else None


def _place_in_drawer(state: State) -> State | None:
    grasped = state.blocks("grasped")
    return _with(state, **{grasped[0]: "drawer"}) if grasped and state.drawer == "open" else None


def _stack(state: State) -> State | None:
    grasped, bases = state.blocks("grasped"), state.blocks("table")
    return (
        _with(state, **{grasped[0]: "top", bases[0]: "bottom"})
        if grasped and len(bases) == 1
        else None
    )


def _unstack(state: State) -> State | None:
    stacked = state.blocks("top", "bottom")
    return _change({}, **dict.fromkeys(stacked, "table"))(state) if stacked else None


def _push_into_drawer(state: State) -> State | None:
    loose = state.blocks("table")
    alone = len(loose) == 1 and len(state.blocks(*_SLIDER)) == 2
    return _change({"drawer": "open"}, **{loose[0]: "drawer"})(state) if alone else None


def _lifts(colour: str) -> dict[str, Subtask]:
    taken = {colour: "grasped"}
    return {
        f"lift_{colour}_block_table": Subtask(
            f"grasp and lift the {colour} block", "lift table", _change({colour: "table"}, **taken)
        ),
        f"lift_{colour}_block_slider": Subtask(
            f"lift the {colour} block from the sliding cabinet",
            "lift slider",
            _lift_from_slider(colour),
        ),
        f"lift_{colour}_block_drawer": Subtask(
            f"Take the {colour} block from the drawer",
            "lift drawer",
            _change({colour: "drawer", "drawer": "open"}, **taken),
        ),
    }


# The generator draws by position in this table, so its order is upstream's.
SUBTASKS = {
    **{
        f"{verb}_{colour}_block_{side}": Subtask(
            sentence.format(colour, side), "nudge", _change({colour: "table"})
        )
        for verb, sentence in (
            ("rotate", "take the {} block and rotate it to the {}"),
            ("push", "go push the {} block {}"),
        )
        for colour in COLOURS
        for side in ("right", "left")
    },
    **{
        f"move_slider_{side}": Subtask(
            f"push the sliding door to the {side} side",
            "slider",
            _change({"slider": other}, slider=side),
        )
        for side, other in (("left", "right"), ("right", "left"))
    },
    "open_drawer": Subtask(
        "pull the handle to open the drawer", "drawer", _change({"drawer": "closed"}, drawer="open")
    ),
    "close_drawer": Subtask(
        "push the handle to close the drawer",
        "drawer",
        _change({"drawer": "open"}, drawer="closed"),
    ),
    **{name: subtask for colour in COLOURS for name, subtask in _lifts(colour).items()},
    "place_in_slider": Subtask(
        "store the grasped block in the sliding cabinet", "place", _place_in_slider
    ),
    "place_in_drawer": Subtask("store the grasped block in the drawer", "place", _place_in_drawer),
    "stack_block": Subtask("stack the grasped block", "stack", _stack),
    "unstack_block": Subtask("remove the stacked block", "unstack", _unstack),
    **{
        f"turn_{word}_{light}": Subtask(
            sentence.format(word), "light", _change({light: 1 - lit}, **{light: lit})
        )
        for light, sentence in (
            ("lightbulb", "use the switch to turn {} the light bulb"),
            ("led", "press the button to turn {} the led light"),
        )
        for word, lit in (("on", 1), ("off", 0))
    },
    "push_into_drawer": Subtask(
        "slide the block that it falls into the drawer", "push into", _push_into_drawer
    ),
}
