"""Messages between the engine and its workers: length-prefixed msgpack, never pickle."""

from __future__ import annotations

import struct
from typing import Any

import msgpack
import numpy as np

from .episode import Episode
from .simulator import Observation, Progress

HEADER = struct.Struct(">I")

_ARRAY = 0
_RECORDS: dict[int, type] = {1: Episode, 2: Observation, 3: Progress}
_CODES = {record: code for code, record in _RECORDS.items()}


def encode(message: Any) -> bytes:
    """A message as it goes on the wire, header included."""
    body = _pack(message)
    return HEADER.pack(len(body)) + body


def decode(body: bytes | bytearray) -> Any:
    """The message in the bytes that follow a header."""
    return msgpack.unpackb(body, ext_hook=_decode_extension)


def _pack(value: Any) -> bytes:
    body: bytes = msgpack.packb(value, default=_encode_extension)
    return body


def _encode_extension(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return msgpack.ExtType(_ARRAY, _pack([value.dtype.str, value.shape, value.tobytes()]))
    if isinstance(value, np.generic):
        return value.item()
    if type(value) in _CODES:
        return msgpack.ExtType(_CODES[type(value)], _pack(vars(value)))
    raise TypeError(f"cannot send a {type(value).__name__}")


def _decode_extension(code: int, body: bytes) -> Any:
    if code == _ARRAY:
        dtype, shape, data = decode(body)
        # The copy is writable, as policies expect of their input.
        return np.frombuffer(data, dtype).reshape(shape).copy()
    return _RECORDS[code](**decode(body))
