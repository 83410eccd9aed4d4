"""Safely reads a pickled .npy file that holds only containers, text, numbers and plain arrays.

numpy's own constructors are never called: given an object dtype and raw bytes, they would treat the
bytes as pointers. Placeholders record the arguments, and `unpacked` builds arrays from those.
"""

import io
import pickle
import re
from pathlib import Path
from typing import Any

import numpy as np

from probes.envs import InputError

MAX_BYTES = 2**30


def read_plain_pickle(path: Path) -> Any:
    """The object that `np.save` was given. Pass any array inside it through `unpacked`."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES >> 30} GiB.")
    with io.BytesIO(path.read_bytes()) as stream:
        major, _ = np.lib.format.read_magic(stream)
        header = int.from_bytes(stream.read(2 if major == 1 else 4), "little")
        stream.seek(header, 1)
        try:
            (content,) = unpacked(_Unpickler(stream).load())
        except _ForbiddenError as error:
            raise InputError(
                f"{path} asks for {error}, which could run code, so it was not read. "
                "Download the data set again from its authors."
            ) from None
    return content


def unpacked(value: Any) -> Any:
    """Turn an array's placeholder into an ndarray, or into a list if it holds objects."""
    if not isinstance(value, _Array):
        return value
    *_, shape, kind, fortran, data = value.state
    if isinstance(data, list):
        return data
    return np.frombuffer(data, kind.dtype()).reshape(shape, order="F" if fortran else "C")


class _ForbiddenError(Exception):
    pass


class _Placeholder:
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Array(_Placeholder):
    pass


class _Type(_Placeholder):
    def dtype(self) -> np.dtype[Any]:
        name = f"{self.state[1]}{self.arguments[0]}"
        if not re.fullmatch(r"[<>|=][biufSU]\d{1,5}", name):
            raise _ForbiddenError(f"arrays of type {name!r:.20}")
        return np.dtype(name)


def _refuse_byte_array(_: object) -> None:
    raise pickle.UnpicklingError("np.save writes no byte arrays")


def _scalar(kind: _Type, data: bytes) -> Any:
    return np.frombuffer(data, kind.dtype()).item()


class _Unpickler(pickle._Unpickler):
    """The pure-Python unpickler, because the C one allocates whatever a damaged length asks for."""

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self.dispatch = {**self.dispatch, pickle.BYTEARRAY8[0]: _refuse_byte_array}  # type: ignore[misc]

    def find_class(self, module: str, name: str) -> Any:
        allowed = {"_reconstruct": _Array, "ndarray": _Array, "dtype": _Type, "scalar": _scalar}
        if re.fullmatch(r"numpy(\._?core\.multiarray)?", module) and name in allowed:
            # Wrapped, since a pickle can set attributes on whatever it is handed.
            return lambda *arguments: allowed[name](*arguments)  # type: ignore[operator]
        raise _ForbiddenError(f"{module}.{name}"[:80])
