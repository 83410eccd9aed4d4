"""Recognises a file's format from its content, and reads it as a `Sheet`."""

import contextlib
import io
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq

from probes.envs import InputError
from probes.records.readers import harnesses, openvla_log, spreadsheets
from probes.records.readers.sheet import Sheet, require_rows, simplified
from probes.system.errors import one_line

MAX_FILE_BYTES = 512 * 2**20

_OLD_EXCEL = bytes.fromhex("d0cf11e0")


def read_sheet(path: Path, recognise: spreadsheets.Recognise, page: str | None = None) -> Sheet:
    """Read a table in any format. `recognise` finds the header. `page` is a workbook's sheet."""
    if path.is_dir() or not path.exists():
        raise InputError(f"There is no file at {path}. Check the path.")
    data = b""
    if path.stat().st_size <= MAX_FILE_BYTES:
        with path.open("rb") as stream:  # A pipe has no size.
            data = stream.read(MAX_FILE_BYTES + 1)
    if max(len(data), path.stat().st_size) > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MiB. Split it.")
    if data.startswith(b"PAR1"):
        return _read_parquet(path, data)
    if data.startswith(b"PK\3\4"):
        return spreadsheets.read_workbook(path, data, recognise, page)
    if data.startswith(_OLD_EXCEL):
        raise InputError(f"{path} is an old or encrypted Excel file. Save it as xlsx or CSV.")
    text = _decode(path, data)
    harnesses.refuse_text_without_episodes(path, text)
    if openvla_log.is_openvla_log(text):
        return openvla_log.read_openvla_log(path, text)
    data = text.encode()
    del text  # It may be hundreds of megabytes.
    # JSON after a comment or a code fence goes to the JSON reader too, whose error names the line.
    if re.match(rb'\s*((#|//|```)[^\n]*\n\s*)?(\{\s*["}]|\[\s*[{\]])', data):
        return _read_json(path, data, recognise)
    return spreadsheets.read_delimited(path, data, recognise)


def read_columns(path: Path, names: Iterable[str]) -> Sheet:
    """Read the non-empty rows of a table whose header has some of these `names`."""
    wanted = set(map(simplified, names))
    sheet = read_sheet(path, lambda cells: sum(simplified(cell) in wanted for cell in cells))
    return sheet.keep(sheet.filled())


def _decode(path: Path, data: bytes) -> str:
    from bs4 import UnicodeDammit  # A training or an evaluation runs without it.

    encodings = [json.detect_encoding(data), "windows-1252"]  # The second is Excel's.
    text = UnicodeDammit(data, user_encodings=encodings).unicode_markup
    if text is None or "\0" in text:
        raise InputError(
            f"{path} is not text, Parquet or xlsx. If it is a table, save it as UTF-8 CSV."
        )
    return text.replace("\ufeff", "")  # Joining files can leave byte-order marks anywhere.


def _read_parquet(path: Path, data: bytes) -> Sheet:
    try:
        file = pq.ParquetFile(io.BytesIO(data))
        require_rows(path, file.metadata.num_rows)
        return Sheet.of_arrow(path, file.read())
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"{path} is cut short or damaged ({one_line(error):.100}). Copy it again."
        ) from error


def _read_json(path: Path, data: bytes, recognise: spreadsheets.Recognise) -> Sheet:
    if not re.match(rb"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\{", data):  # Not one object a line.
        document = _loads(path, data)
        if isinstance(document, dict):
            return harnesses.read_document(path, document, recognise)
        return _of_objects(path, document)
    with contextlib.suppress(pa.ArrowException):  # Fast, but needs one type for each key.
        return Sheet.of_arrow(path, pa.json.read_json(pa.BufferReader(data)))
    lines = enumerate(data.splitlines())
    return _of_objects(path, [_loads(path, line, before) for before, line in lines if line.strip()])


def _loads(path: Path, data: bytes, lines_before: int = 0) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        line, problem = getattr(error, "lineno", 1), getattr(error, "msg", "too deep or too long")
        raise InputError(
            f"{path}, line {lines_before + line}: not valid JSON ({problem}). Fix or remove it."
        ) from error


def _of_objects(path: Path, records: list[Any]) -> Sheet:
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise InputError(f"{path}, record {number}: not a JSON object. Remove it.")
    return Sheet.of_records(path, records)
