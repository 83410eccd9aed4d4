"""Messages between the engine and its workers: length-prefixed msgpack, never pickle.

Large arrays bypass the socket through `frames`, the descriptor of an in-memory file that both
processes have open. Each message overwrites the last one's arrays, so the two must take turns.
"""

from __future__ import annotations

import os
import struct
from typing import Any

import msgpack
import numpy as np

from .episode import Episode
from .progress import Observation, Progress

HEADER = struct.Struct(">I")

_ARRAY = 0
_RECORDS: dict[int, type] = {1: Episode, 2: Observation, 3: Progress}
_CODES = {record: code for code, record in _RECORDS.items()}
_MIN_SHARED_BYTES = 2**14


def encode(message: Any, frames: int | None = None) -> bytes:
    """A message as it goes on the wire, header included."""
    used = 0

    def pack(value: Any) -> bytes:
        # msgpack would otherwise set a quarter of a megabyte aside for each nested value.
        body: bytes = msgpack.Packer(default=extend, buf_size=1024).pack(value)
        return body

    def extend(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return msgpack.ExtType(_ARRAY, pack([value.dtype.str, value.shape, store(value)]))
        if isinstance(value, np.generic):
            return value.item()
        if type(value) in _CODES:
            return msgpack.ExtType(_CODES[type(value)], pack(vars(value)))
        raise TypeError(f"cannot send a {type(value).__name__}")

    def store(array: np.ndarray) -> bytes | int:
        """The array's bytes, or their offset in `frames` if they were written there."""
        nonlocal used
        if frames is None or array.nbytes < _MIN_SHARED_BYTES or not _write(frames, array, used):
            return array.tobytes()
        used += array.nbytes
        return used - array.nbytes

    body = pack(message)
    return HEADER.pack(len(body)) + body


def decode(body: bytes | bytearray, frames: int | None = None) -> Any:
    """The message in the bytes that follow a header. Its arrays are writable copies."""

    def restore(code: int, packed: bytes) -> Any:
        if code != _ARRAY:
            return _RECORDS[code](**decode(packed, frames))
        dtype, shape, stored = msgpack.unpackb(packed)
        if isinstance(stored, bytes):
            return np.frombuffer(stored, dtype).reshape(shape).copy()
        array = np.empty(shape, dtype)
        if frames is None or os.preadv(frames, [array.data], stored) != array.nbytes:
            raise ConnectionResetError("A message lacks its frames.")
        return array

    return msgpack.unpackb(body, ext_hook=restore)


def _write(frames: int, array: np.ndarray, offset: int) -> bool:
    try:
        return os.pwrite(frames, np.ascontiguousarray(array).data, offset) == array.nbytes
    except OSError:  # `ulimit -f` also applies to in-memory files.
        return False
