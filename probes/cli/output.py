"""What a command returns for `main` to print."""

from collections.abc import Sequence
from dataclasses import dataclass

from probes.report.document import Part


@dataclass(frozen=True)
class Output:
    """`--json` prints `result`, and otherwise `parts` are shown. An `error` is reported last."""

    result: object
    parts: Sequence[Part]
    succeeded: bool = True
    error: Exception | None = None
