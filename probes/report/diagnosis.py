"""A diagnosis as sentences and tables, and the picture of what the policy receives."""

import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from probes.analysis.diagnosis import Diagnosis
from probes.data.frames import Frames
from probes.report.document import Cell, Listing, Part, as_figure, as_notes, as_score, as_written
from probes.report.figures import panel_grid
from probes.system.text import counted


def diagnosis_parts(result: Diagnosis) -> Iterator[Part]:
    top = result.top_score
    rows: list[tuple[Cell, ...]] = [
        ("As given", as_score(result.score, top), as_figure(result.demo_error), None, None)
    ]
    for suspect in (*result.suspects, *result.dismissed):
        verdict = "confirmed" if suspect.confirmed else "possible"
        rows.append(
            (
                " ".join(suspect.settings),
                as_score(suspect.score, top),
                as_figure(suspect.demo_error),
                as_figure(suspect.p_adjusted),
                verdict if suspect in result.suspects else "dismissed",
            )
        )
    caption = (
        f"Scores are on {counted(result.episodes, 'episode')} outside the test split. The error "
        f"is on {counted(result.frames, 'frame')} of demos: 0 is their actions, and 1 is no better "
        "than a constant."
    )
    yield Listing("suspects", caption, ["Settings", "Score", "Error", "p", "Verdict"], rows)
    yield from _advice(result)
    differences = [(name, "; ".join(each) or "Nothing") for name, each in result.protocols.items()]
    caption = "Check which protocol the paper used. The first is the official one."
    yield Listing("protocols", caption, ["Protocol", "Yours differs in"], differences)
    yield from as_written(result.written)
    yield from as_notes(result.notes)


def _advice(result: Diagnosis) -> Iterator[str]:
    if result.demo_error is None:
        yield "As given, the policy's actions cannot be executed on this benchmark."
    if not result.suspects:
        yield (
            "No change is suggested. A mismatch that costs only a few points may not show on so "
            "few episodes, and the state's layout and the instruction were not varied."
        )
        return
    first = result.suspects[0]
    yield f"Add to your command: {shlex.join(first.settings)}"
    if not first.confirmed:
        yield (
            "That brings the actions nearer to the demos', but these episodes do not show that it "
            "raises the score. Give more episodes to find out."
        )


def plot_frames(demo: Mapping[str, Frames], sent: Mapping[str, Frames], path: Path) -> None:
    with panel_grid(path, len(demo), 2, notes=()) as panels:
        for (name, frame), (left, right) in zip(demo.items(), panels, strict=True):
            left.imshow(frame)
            left.set_title(f"{name}, in the demos", fontsize="small", parse_math=False)
            if name in sent:
                right.imshow(sent[name])
            state = "as the policy receives it" if name in sent else "not sent to the policy"
            right.set_title(f"{name}, {state}", fontsize="small", parse_math=False)
        for axes in panels.flat:
            axes.set_axis_off()
