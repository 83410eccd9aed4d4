"""Drops between conditions, and divergence between runs, as people read them."""

from collections.abc import Sequence

from probes.analysis.divergence import KINDS
from probes.analysis.printed import format_score
from probes.cli.console import Data, say, say_notes, show_table


def show_overfitting(found: Data) -> None:
    top, conditions = found["top_score"], found["conditions"]
    say(" on ".join(filter(None, (found["policy"], found["benchmark"]))) or "Results")
    clustered = any(row["clustered_interval"] for row in conditions)
    headings = ["Condition", "Tests", "Episodes", "Official", "Altered", "Drop", "95% interval"]
    rows = [
        (
            row["condition"] + (" (paired)" if row["paired"] else ""),
            row["tests"] or "unknown",
            " and ".join(map(str, row["episodes"])),
            *(format_score(row[side], top) for side in ("official", "altered")),
            _points([row["drop"]], top),
            _points(row["interval"], top),
            *([_points(row["clustered_interval"] or (), top)] if clustered else []),
            f"{row['p_adjusted']:.2g}",
        )
        for row in conditions
    ]
    show_table([*headings, *(["By layout"] if clustered else []), "Corrected p"], rows)
    unit = " points" if top == 1 else ""
    for row in conditions:
        if row["significant"]:
            meaning = f"It shows {row['tests']} overfitting: the official score overstates."
            if row["tests"] is None:
                meaning = "It shows overfitting only if this is within the training distribution."
            say(f"{row['condition']}: flagged. The drop is significant. {meaning}")
        else:
            most = _points([max(0, row["largest_drop"])], top)
            say(f"{row['condition']}: not flagged. The results allow a drop of {most}{unit}.")
        if whole := row["complete"]:
            rates = " to ".join(format_score(whole[side], 1) for side in ("official", "altered"))
            drop, interval = _points([whole["drop"]], 1), _points(whole["interval"], 1)
            say(f"  Whole chains go from {rates}: a drop of {drop} points ({interval}).")
    say(
        f"Two-sided tests with Holm's correction, alpha = {found['alpha']:g}; the intervals are "
        "uncorrected. Passing does not make a benchmark valid."
    )
    say_notes(found)
    if found["written"]:
        say(f"Wrote {' and '.join(found['written'])}")


def show_divergence(found: Data) -> None:
    if found["identical"]:
        pixels = "pixels, " if found["frames"] else ""
        say(f"No difference in state, {pixels}actions or outcome in {found['compared']} episodes.")
    else:
        rows = [
            (
                f"{row['task']} {row['episode']}",
                *("-" if row[kind] is None else row[kind] for kind in KINDS),
                " and ".join(map(str, row["scores"])),
            )
            for row in found["episodes"]
        ]
        show_table(["First step that differs", *map(str.capitalize, KINDS), "Scores"], rows)
        earliest = (f"{kind} at step {at}" for kind, at in found["first"].items() if at is not None)
        say(
            f"{len(rows)} of {found['compared']} episodes differ, {found['score_changes']} of them "
            f"in their score. Earliest: {', '.join(earliest)}."
        )
    if settings := [[f"{cell!s:.200}" for cell in row.values()] for row in found["differences"]]:
        show_table(["Run differently", "First", "Second"], settings, numeric=False)
    else:
        say("The recorded hardware, versions and settings are the same.")
    say_notes(found)


def _points(values: Sequence[float], top_score: int) -> str:
    return " to ".join(f"{100 * v:.2f}" if top_score == 1 else f"{v:.3f}" for v in values) or "-"
