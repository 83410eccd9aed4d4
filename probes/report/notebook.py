"""Sentences and tables as HTML for a notebook's cell."""

from collections.abc import Sequence

from probes.report.document import Part
from probes.report.templating import templates
from probes.system.text import without_controls


def as_html(parts: Sequence[Part]) -> str:
    return without_controls(templates().get_template("notebook.html").render(parts=parts))
