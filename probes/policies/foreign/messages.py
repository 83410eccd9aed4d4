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
    """openpi encodes an array as a map whose keys are bytes."""
    packed: bytes = msgpack.packb(
        message, default=lambda array: {k.encode(): v for k, v in _encode_array(array).items()}
    )
    return packed


def pack_vla_eval(kind: str, payload: Any, seq: int) -> bytes:
    """vla-eval's client sends images as PNG. We send plain arrays, which are faster and valid."""
    frame = {"type": kind, "payload": payload, "seq": seq, "timestamp": time.time()}
    packed: bytes = msgpack.packb(frame, default=_encode_array)
    return packed


def unpack(data: str | bytes) -> Any:
    """Decode a message of either protocol."""
    bytes_left = MAX_MESSAGE_BYTES

    def rebuild(fields: dict[Any, Any]) -> Any:
        nonlocal bytes_left
        named = {k.decode() if isinstance(k, bytes) else k: v for k, v in fields.items()}
        if "__npgeneric__" in named:
            return named["data"]
        if "__image__" in named and named["format"] != "raw":
            image = Image.open(io.BytesIO(named["data"]), formats=["PNG", "JPEG"])
            if (bytes_left := bytes_left - 4 * image.width * image.height) < 0:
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
    """The message's type, payload and sequence number."""
    match unpack(data):
        case {"type": str(kind), "payload": dict(payload), "seq": int(seq)}:
            return kind, payload, seq
    raise PolicyError("The message is not vla-eval's, which has a type, a payload and a seq.")


def _encode_array(array: Any) -> dict[str, Any]:
    layout = {"dtype": array.dtype.str, "shape": array.shape}
    return {"__ndarray__": True, "data": array.tobytes(), **layout}
