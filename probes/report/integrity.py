"""The faults in a benchmark's starts, in sentences, as a table and as a contact sheet."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from probes.analysis.formatting import format_gap, format_p, format_score
from probes.analysis.integrity import (
    MAX_MOVE_MM,
    MAX_OVERLAP_MM,
    Fault,
    Integrity,
    ScoreByFault,
    excused_faults,
)
from probes.records.groups import known_benchmark
from probes.report.document import Listing, as_range
from probes.system.files import replacing
from probes.system.text import as_one_line, counted

# Each fault's heading in the table, and how a start that has it is described.
_FAULTS: dict[Fault, tuple[str, str]] = {
    "penetrating": ("Overlap", f"bodies overlap by more than {MAX_OVERLAP_MM} mm"),
    "moving": ("Moves", f"an object moves by more than {MAX_MOVE_MM} mm while nothing acts"),
    "solved_idle": ("Solved idle", "a policy that does nothing scores"),
    "unstable": ("Unstable", "the physics fails while nothing acts"),
    "duplicates": ("Duplicate", "the start repeats an earlier one"),
    "shared": ("Shared words", "another task has the same instruction"),
    "not_a_sentence": ("No sentence", "the instruction holds text that is no sentence"),
}
_FONT_SIZE, _LINE, _GAP = 11, 14, 4  # In pixels.


def describe_integrity(result: Integrity) -> str:
    starts = counted(result.starts, f"{result.condition} start")
    if result.faulty:
        text = f"Of {starts}, {counted(result.faulty, 'has', 'have')} a fault."
        for meaning, counts in _faults_found(result).items():
            where = f"{counted(sum(counts), 'start')} of {counted(len(counts), 'task')}"
            text += f" In {where}, {meaning}."
        text += _describe_worst(result)
    else:
        text = f"No fault was found in {starts} of {counted(len(result.tasks), 'task')}."
    if result.starts < result.offered:
        text += f" The other {result.offered - result.starts:,} were not inspected."
    if result.unchecked:
        unknown = " or whether ".join(_FAULTS[fault][1] for fault in result.unchecked)
        text += f" This simulator does not tell whether {unknown}."
    return text


def integrity_headline(result: Integrity) -> str:
    starts = counted(result.starts, f"{result.condition} start")
    if result.tasks_left_out:
        starts += f" of {counted(len(result.tasks), 'task')}"
    if not result.faulty:
        what = "the other tasks were not" if result.tasks_left_out else "not everything was"
        doubt = f", but {what} checked" * (result.conclusion != "cleared")
        return f"No fault was found in {starts}{doubt}."
    meaning, counts = max(_faults_found(result).items(), key=lambda found: sum(found[1]))
    if sum(counts) == result.faulty:
        return f"In {result.faulty:,} of {starts}, {meaning}."
    return f"Of {starts}, {result.faulty:,} have a fault; in {sum(counts):,}, {meaning}."


def _faults_found(result: Integrity) -> dict[str, list[int]]:
    """Each fault in words, with its number of starts in each task that has it."""
    known, found = known_benchmark(result.benchmark), {}
    settles = bool(known and known.protocol.setup.get("settling_steps"))
    for fault, (_, meaning) in _FAULTS.items():
        counts = [count for task in result.tasks if (count := getattr(task, fault))]
        if counts and fault not in excused_faults(result.benchmark):
            when = " before the scene settles" * (settles and fault == "penetrating")
            found[meaning + when] = counts
    return found


def _describe_worst(result: Integrity) -> str:
    overlaps = [(task.deepest_mm, task.deepest) for task in result.tasks if task.penetrating]
    moves = [(task.farthest_mm, task.farthest) for task in result.tasks if task.moving]
    text = ""
    for what, lengths in (("deepest overlap", overlaps), ("farthest move", moves)):
        if lengths:
            millimetres, bodies = max(lengths)
            text += f" The {what} is {millimetres} mm ({bodies})."
    return text


def describe_score(score: ScoreByFault) -> str:
    top = score.top_score
    sides = [
        f"{format_score(mean, top)} on {counted(episodes, f'{kind} episode')}"
        for kind, mean, episodes in (
            ("faulty", score.faulty, score.faulty_episodes),
            ("sound", score.sound, score.sound_episodes),
        )
        if mean is not None
    ]
    text = f"{score.run} scores {' and '.join(sides)}."
    if not score.faulty_episodes:
        return text
    if score.difference is None or score.p is None:
        return (
            f"{text} No task has both kinds under one condition, so the faults' effect cannot be "
            "told from the tasks'."
        )
    return (
        f"{text} Within the {counted(score.compared_tasks, 'task')} with both kinds, sound minus "
        f"faulty is {format_gap(score.difference, top)} (95% interval "
        f"{as_range(score.interval, top)}; two-sided {format_p(score.p)})."
    )


def integrity_table(result: Integrity) -> Listing:
    """A fault that no start has gets no column."""
    shown = [fault for fault in _FAULTS if any(getattr(task, fault) for task in result.tasks)]
    rows = [
        (
            task.task,
            task.starts,
            task.faulty,
            *(getattr(task, fault) for fault in shown),
            *map(_as_length, (task.deepest_mm, task.farthest_mm, task.spread_mm)),
        )
        for task in result.tasks
    ]
    headings = ["Task", "Starts", "Faulty", *(_FAULTS[fault][0] for fault in shown)]
    caption = (
        f"The {result.condition} starts of {result.benchmark}. Lengths are in mm: the deepest "
        "overlap, the farthest that an object moves by itself, and the greatest distance between "
        "two starts of the task's target."
    )
    return Listing(
        "starts", caption, [*headings, "Deepest", "Farthest", "Spread"], rows, result.notes
    )


def draw_sheet(
    pictures: Mapping[str, Sequence[tuple[Image.Image, Sequence[Fault]]]], path: Path
) -> None:
    """A row for each task, with the faults written under each start's picture."""
    width, height = next(iter(pictures.values()))[0][0].size
    columns = max(map(len, pictures.values()))
    lines = max(len(faults) for row in pictures.values() for _, faults in row)
    cell = (width + _GAP, height + _LINE * (1 + lines) + 2 * _GAP)
    sheet = Image.new("RGB", (max(columns, 4) * cell[0], len(pictures) * cell[1]), "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(_FONT_SIZE)
    for number, (task, row) in enumerate(pictures.items()):
        top = number * cell[1] + _GAP
        draw.text((0, top), as_one_line(task), "black", font)
        for column, (picture, faults) in enumerate(row):
            sheet.paste(picture, (column * cell[0], top + _LINE))
            for line, fault in enumerate(faults, 1):
                corner = (column * cell[0], top + height + line * _LINE)
                draw.text(corner, _FAULTS[fault][0], "firebrick", font)
    with replacing(path) as stream:
        sheet.save(stream, "PNG")


def _as_length(millimetres: float | None) -> Decimal | None:
    return None if millimetres is None else Decimal(f"{millimetres:.1f}")
