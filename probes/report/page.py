"""The report as one HTML file, which loads nothing and runs no script but its own."""

import base64
import hashlib
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from probes.analysis import published
from probes.records.results import Results
from probes.report.conclusions import CONCLUSIONS
from probes.report.document import Plot, Section
from probes.report.episodes import describe_episodes
from probes.report.figures import for_a_phone
from probes.report.scorecard import CAVEAT, Scorecard
from probes.report.templating import TEMPLATES, templates
from probes.system.commit import source_commit
from probes.system.files import replacing
from probes.system.text import without_controls
from probes.system.version import VERSION

ROOM = 18_000_000  # Recordings fill a page up to this many bytes.


def write_page(
    path: Path,
    scorecards: Sequence[Scorecard],
    sections: Sequence[Section],
    results: Sequence[Results],
) -> list[str]:
    """The grids of `results` go into the section `Episodes`. Returns notes on what is left out."""
    script, style = ((TEMPLATES / f"page.{kind}").read_text() for kind in ("js", "css"))
    plots = [part for section in sections for part in section.parts if isinstance(part, Plot)]
    benchmarks = dict.fromkeys(card.benchmark for card in scorecards)
    rows = defaultdict(list)
    for card in scorecards:
        for row in card.diagnostics:
            rows[row.title].append((card, row))
    context = {
        "rows": rows,
        "lead": next((plot for plot in plots if plot.leads and len(scorecards) == 1), None),
        "citation": published.CITATION,
        "commit": source_commit(),
        "subject": ", ".join(filter(None, benchmarks)),
        "scorecards": scorecards,
        "sections": sections,
        "conclusions": CONCLUSIONS,
        "caveat": CAVEAT,
        "drawn": {plot.name: _draw(plot) for plot in plots},
        "script": script,
        "style": style,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "version": VERSION,
        "date": datetime.now(UTC).date(),
    }

    def render(grids: list[dict[str, Any]], notes: list[str]) -> bytes:
        filled = {"grids": grids, "left_out": notes, "anchors": _anchors(grids)}
        text = templates().get_template("page.html").render(context | filled)
        return without_controls(text).encode(errors="replace")

    grids, notes = describe_episodes(results, ROOM - len(render([], [])))
    with replacing(path) as stream:
        stream.write(render(grids, notes))
    return notes


def _anchors(grids: Sequence[dict[str, Any]]) -> dict[str, str]:
    """Where each run's grid is, and where each task is in the first grid that has it."""
    anchors = {grid["name"]: f"run-{index}" for index, grid in enumerate(grids)}
    for index, grid in enumerate(grids):
        for number, task in enumerate(grid["tasks"] if len(grid["tasks"]) > 1 else ()):
            anchors.setdefault(task["name"], f"run-{index}-{number}")
    return anchors


def _draw(plot: Plot) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        plot.draw(Path(folder, "wide.svg"))
        with for_a_phone():
            plot.draw(Path(folder, "narrow.svg"))
        return {p.stem: base64.b64encode(p.read_bytes()).decode() for p in Path(folder).iterdir()}
