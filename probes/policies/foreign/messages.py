"""openpi's and vla-eval's messages: msgpack, with arrays as maps. Nothing here unpickles."""

import io
import time
from typing import Any

import msgpack
import numpy as np
from PIL import Image

from probes.policies.replies import PolicyError
from probes.system.errors import one_line

MAX_MESSAGE_BYTES = 64 * 2**20  # On the wire, and again once its images are decoded.
VLA_EVAL_VERSION = 1


def pack_openpi(message: Any) -> bytes:
    """Its arrays have bytes for keys."""
    packed: bytes = msgpack.packb(
        message, default=lambda array: {k.encode(): v for k, v in _fields(array).items()}
    )
    return packed


def pack_vla_eval(kind: str, payload: Any, number: int) -> bytes:
    """Its own client sends images as PNG, but every end reads a plain array, which is quicker."""
    frame = {"type": kind, "payload": payload, "seq": number, "timestamp": time.time()}
    packed: bytes = msgpack.packb(frame, default=_fields)
    return packed


def unpack(data: str | bytes) -> Any:
    """A message of either kind."""
    room = MAX_MESSAGE_BYTES

    def rebuild(fields: dict[Any, Any]) -> Any:
        nonlocal room
        named = {k.decode() if isinstance(k, bytes) else k: v for k, v in fields.items()}
        if "__npgeneric__" in named:
            return named["data"]
        if "__image__" in named and named["format"] != "raw":
            image = Image.open(io.BytesIO(named["data"]), formats=["PNG", "JPEG"])
            if (room := room - 4 * image.width * image.height) < 0:
                raise ValueError(f"its images are over {MAX_MESSAGE_BYTES >> 20} MiB")
            return np.array(image)
        if "__ndarray__" not in named and "__image__" not in named:
            return fields
        if (dtype := np.dtype(named["dtype"])).kind not in "biufSU":
            raise ValueError(f"an array of {dtype} is not allowed")
        return np.frombuffer(named["data"], dtype).reshape(named["shape"]).copy()

    try:
        return msgpack.unpackb(data, object_hook=rebuild)
    except MemoryError:
        raise
    except Exception as error:
        raise PolicyError(f"The message cannot be read ({one_line(error):.200}).") from error


def unpack_vla_eval(data: str | bytes) -> tuple[str, dict[str, Any], int]:
    """Its type, payload and number."""
    match unpack(data):
        case {"type": str(kind), "payload": dict(payload), "seq": int(number)}:
            return kind, payload, number
    raise PolicyError("The message is not vla-eval's, which has a type, a payload and a seq.")


def _fields(array: Any) -> dict[str, Any]:
    layout = {"dtype": array.dtype.str, "shape": array.shape}
    return {"__ndarray__": True, "data": array.tobytes(), **layout}
