"""Append-only JSON Lines files that a kill or a full disk cannot corrupt."""

import codecs
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from probes.envs import InputError
from probes.system.errors import first_problem

MAX_LINE_BYTES = 2**20

Row = TypeVar("Row", bound=BaseModel)


def read_rows(path: Path, kind: type[Row]) -> Iterator[tuple[int, Row]]:
    """Each row with its line number. It skips a last line that a kill cut short."""
    for number, line in _lines(path):
        if line.strip() and not _is_torn(line):
            try:
                yield number, kind.model_validate_json(line)
            except ValidationError as error:
                raise InputError(
                    f"{path}, line {number}: {first_problem(error)}. Restore the file from a copy."
                ) from error


def prepare_to_append(path: Path) -> None:
    """Make the file end with a whole line. The caller holds the folder's lock."""
    last = b""
    for _, last in _lines(path):  # noqa: B007
        pass
    if _is_torn(last):
        os.truncate(path, path.stat().st_size - len(last))
    elif last and not last.endswith(b"\n"):
        append_bytes(path, b"\n")


def append_row(path: Path, row: BaseModel) -> None:
    append_bytes(path, json.dumps(row.model_dump(), allow_nan=False).encode() + b"\n")


def append_bytes(path: Path, data: bytes) -> None:
    """Add all of `data` to the file durably, or else none of it."""
    with path.open("ab", buffering=0) as stream:
        length = stream.tell()
        try:
            rest = memoryview(data)
            while rest:
                rest = rest[stream.write(rest) :]
            os.fsync(stream.fileno())
        except OSError as error:
            stream.truncate(length)
            error.filename = str(path)
            raise


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    if not path.exists():
        return
    with path.open("rb") as stream:
        for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE_BYTES + 1), b""), 1):
            if number == 1 and line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                raise InputError(f"{path} was saved as UTF-16. Save it as UTF-8.")
            if len(line) > MAX_LINE_BYTES:
                raise InputError(f"{path}, line {number}: over the limit of 1 MiB for a line.")
            yield number, line.removeprefix(codecs.BOM_UTF8) if number == 1 else line


def _is_torn(line: bytes) -> bool:
    """Whether a write stopped within this line. A row that lacks only its newline is whole."""
    if not line or line.endswith(b"\n"):
        return False
    if b"\r" in line.strip():  # Many rows with CR line endings. Truncating would lose them all.
        return False
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return True
    return False
