"""The HTML templates, which escape all that is put into them."""

import re
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from probes.report.document import Command, Listing, Percent, Plot

TEMPLATES = Path(__file__).with_name("templates")


@cache
def templates() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests.update(
        listing=lambda part: isinstance(part, Listing),
        plot=lambda part: isinstance(part, Plot),
        command=lambda part: isinstance(part, Command),
        percent=lambda cell: isinstance(cell, Percent),
    )
    environment.filters["slug"] = lambda title: re.sub(r"\W+", "-", title.lower())
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment
