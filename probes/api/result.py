"""A command's result as a Python value."""

from typing import Any

from probes.cli.output import Output
from probes.report.notebook import as_html
from probes.report.terminal import as_text
from probes.system.files import plain


class Result(dict[str, Any]):
    """What `--json` prints, with its keys as attributes too. It prints as the command does."""

    def __init__(self, output: Output) -> None:
        super().__init__(plain(output.result))
        self._parts = output.parts

    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise AttributeError(f"This result has no {key!r}. It has: {', '.join(self)}.")
        return self[key]

    def __dir__(self) -> list[str]:
        return [*self, *super().__dir__()]

    def __repr__(self) -> str:
        return as_text(self._parts)

    def _repr_html_(self) -> str:
        return as_html(self._parts)
