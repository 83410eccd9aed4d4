"""Finding out which device draws the frames, for a run's record."""

from __future__ import annotations

import ctypes
import os
import tempfile
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

_OUTPUTS = (1, 2)
_SOFTWARE_DEVICES = ("llvmpipe", "softpipe", "swrast", "software", "tinyrenderer")


def describe_renderer(backend: str, device: str) -> dict[str, Any]:
    software = any(name in device.lower() for name in _SOFTWARE_DEVICES)
    return {"backend": backend, "device": device, "software": software}


def capture_output(work: Callable[[], T]) -> tuple[T, str]:
    """Return `work`'s result and its output. Some native code names its device only in a log."""
    originals = [os.dup(output) for output in _OUTPUTS]
    with tempfile.TemporaryFile() as log:
        for output in _OUTPUTS:
            os.dup2(log.fileno(), output)
        try:
            result = work()
        finally:
            ctypes.CDLL(None).fflush(None)
            for output, original in zip(_OUTPUTS, originals, strict=True):
                os.dup2(original, output)
                os.close(original)
            log.seek(0)
            os.write(_OUTPUTS[-1], printed := log.read())  # For the worker's own log.
    return result, printed.decode(errors="replace")
