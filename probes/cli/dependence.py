"""Proximity as people read it."""

from probes.analysis.proximity import MEASURES
from probes.cli.console import Data, say, say_notes, show_table


def show_proximity(found: Data) -> None:
    say(f"{found['benchmark']}, {found['condition']} starts: mean distance to the nearest start")
    for name, unit in MEASURES.items():
        if found[name] is None:
            continue
        rows = [(t["task"], t["demos"], t["draws"], *_cells(t[name])) for t in found["tasks"]]
        totals = (sum(task[key] for task in found["tasks"]) for key in ("demos", "draws"))
        headings = [f"By {name} ({unit})", "Demos", "Draws", "To a demo", "To a draw", "Ratio", "p"]
        show_table(headings, [*rows, ("All", *totals, *_cells(found[name]))])
    level = f"alpha = {found['alpha']:g}, shared by the two measures"
    if nearer := [name for name in MEASURES if found[name] and found[name]["nearer"]]:
        say(
            f"Flagged by {' and by '.join(nearer)}: the demos start nearer to the test starts than "
            f"independent draws do ({level}). A score then does not show generalisation to other "
            "starts, though the policy may be capable of it."
        )
    else:
        say(
            f"Not flagged: the demos are not shown to start nearer than independent draws do "
            f"({level}). This alone does not make the score valid."
        )
    say_notes(found)
    say(f"Wrote {' and '.join(found['written'])}")


def _cells(measure: Data) -> list[str]:
    values = (measure[key] for key in ("distance", "independent", "ratio", "p"))
    return ["-" if value is None else f"{value:.3g}" for value in values]
