"""The plan that an audit shows before it starts: each step, with its episodes and its time."""

from collections.abc import Sequence
from dataclasses import dataclass

from probes.audit.estimate import estimate
from probes.audit.plan import Step
from probes.records.audit import AuditRecord
from probes.system.text import counted


@dataclass(frozen=True)
class Work:
    """`seconds` are the least and the most that the work that is left should take."""

    episodes: int
    episodes_left: int
    seconds: tuple[int, int]


@dataclass(frozen=True)
class StepOutline(Work):
    name: str
    purpose: str
    done: bool
    reuses: str | None


@dataclass(frozen=True)
class Outline(Work):
    steps: list[StepOutline]
    untested: dict[str, list[str]]


def make_outline(steps: Sequence[Step], record: AuditRecord) -> Outline:
    done = {step.name for step in record.steps if step.done}
    rows = [
        StepOutline(
            episodes=step.episodes,
            episodes_left=left.episodes,
            seconds=(round(left.seconds[0]), round(left.seconds[1])),
            name=step.name,
            purpose=step.purpose,
            done=step.name in done,
            reuses=str(step.reuses) if step.reuses else None,
        )
        for step, left in zip(steps, estimate(steps, done), strict=True)
    ]
    return Outline(
        episodes=sum(row.episodes for row in rows),
        episodes_left=sum(row.episodes_left for row in rows),
        seconds=(sum(row.seconds[0] for row in rows), sum(row.seconds[1] for row in rows)),
        steps=rows,
        untested=record.untested,
    )


def outline_lines(outline: Outline) -> list[str]:
    lines = ["The plan:"]
    for number, step in enumerate(outline.steps, 1):
        state = "done" if step.done else _describe(step)
        reuse = f", reusing {step.reuses}" if step.reuses else ""
        lines.append(f"{number}. {step.purpose} ({step.name}): {state}{reuse}")
    for name, reasons in outline.untested.items():
        lines += [f"Not tested ({name}): {reason}" for reason in reasons]
    caveat = "That leaves out downloads, videos, and the time that your own policy takes to answer."
    return [*lines, f"In all: {_describe(outline)}. {caveat}"]


def _describe(work: Work) -> str:
    in_hours = work.seconds[1] > 3 * 3600
    least, most = (max(1, round(seconds / (3600 if in_hours else 60))) for seconds in work.seconds)
    span = f"{most}" if least == most else f"{least} to {most}"
    unit = ("hour" if in_hours else "minute") + "s" * (most > 1)
    episodes = f"{work.episodes_left:,} of {counted(work.episodes, 'episode')} to run, "
    return f"{episodes if work.episodes else ''}about {span} {unit}"
