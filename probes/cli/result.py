"""What a command hands back to be printed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Result:
    """`data` is printed as JSON, or by `show`. An `error` is reported after it."""

    data: Any
    show: Callable[[dict[str, Any]], None]
    succeeded: bool = True
    error: Exception | None = None
