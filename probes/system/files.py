"""Files that survive a kill or a full disk, and the manifests that mark our folders."""

import hashlib
import json
import os
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import IO, Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from probes.envs import InputError
from probes.system.errors import first_problem

MAX_JSON_BYTES = 256 * 2**20

Record = TypeVar("Record")

# The file that marks each kind of folder that we write.
MANIFESTS = {
    "audit.json": "an audit",
    "run.json": "a run",
    "training.json": "a training",
    "sweep.json": "an evaluation of many checkpoints",
    "overfit.json": "runs under several conditions",
    "ablate.json": "ablations",
    "inspect.json": "an inspection",
    "diagnosis.json": "a diagnosis",
    "store.json": "a demo store",
    "set.json": "a labelled set",
}


def plain(value: Any) -> Any:
    """A value as it reads back from JSON: dataclasses become dicts, and tuples become lists."""
    return json.loads(json.dumps(value, allow_nan=False, default=asdict))


def flatten(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Flatten nested maps into one with dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        name = f"{prefix}{key}"
        flat |= flatten(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return flat


def fingerprint(value: Any) -> str:
    """A short hash of a JSON value, for cache keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def stamp(path: Path) -> list[int]:
    """It changes whenever the file is written, even by a tool that restores its time."""
    stat = path.stat()
    return [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]


def checksum_of(path: Path) -> str:
    """A CRC of a file's content, which is enough to notice an edit and fast on gigabytes."""
    checksum = 0
    with path.open("rb") as stream:
        while block := stream.read(2**22):
            checksum = zlib.crc32(block, checksum)
    return f"{checksum:08x}"


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Write a file that appears whole or not at all. The caller holds the folder's lock."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    with replacing(path) as stream:
        stream.write(json.dumps(value, indent=1, allow_nan=False, default=asdict).encode() + b"\n")


def read_json(path: Path, max_bytes: int = MAX_JSON_BYTES) -> Any:
    if path.stat().st_size > max_bytes:
        raise InputError(f"{path} is over the limit of {max_bytes >> 20} MiB.")
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}). Restore it from a copy.") from error


def read_manifest(
    path: Path, newest_format: int, max_bytes: int = MAX_JSON_BYTES
) -> dict[str, Any]:
    """Read a JSON object that manipaudit wrote, and refuse a format from a later release."""
    manifest = read_json(path, max_bytes)
    check_format(path, manifest, newest_format)
    return dict(manifest)


def read_record(
    path: Path, kind: type[Record], newest_format: int, max_bytes: int = MAX_JSON_BYTES
) -> Record:
    """Read a manifest into `kind`, a dataclass or a pydantic model, and validate its fields."""
    adapter: TypeAdapter[Record] = _adapter(kind)
    try:
        return adapter.validate_python(read_manifest(path, newest_format, max_bytes))
    except ValidationError as error:
        raise InputError(f"{path}: {first_problem(error)}. Restore it from a copy.") from error


def check_format(path: Path, content: Any, newest_format: int) -> None:
    version = content.get("format") if isinstance(content, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{path} has no format version, so manipaudit did not write it.")
    if version > newest_format:
        raise InputError(
            f"{path} has format {version}, and this manipaudit reads up to {newest_format}. "
            "Upgrade manipaudit."
        )


def differences(stored: Any, wanted: Any, key: str = "") -> list[str]:
    """One line for each place where two JSON values differ. An absent key counts as null."""
    if isinstance(stored, dict) and isinstance(wanted, dict):
        pairs = [(f"{key}.{k}".lstrip("."), stored.get(k), wanted.get(k)) for k in stored | wanted]
    elif isinstance(stored, list) and isinstance(wanted, list) and len(stored) == len(wanted):
        pairs = [(f"{key}[{i}]", *pair) for i, pair in enumerate(zip(stored, wanted, strict=True))]
    else:
        return [] if stored == wanted else [f"{key} was {_brief(stored)}, now {_brief(wanted)}"]
    return [line for name, old, new in pairs for line in differences(old, new, name)]


def require_unchanged(folder: Path, stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
    """Refuse to resume a folder whose record differs from any entry of `wanted`."""
    changes = differences({key: stored.get(key) for key in wanted}, plain(wanted))
    if changes:
        more = f"; and {len(changes) - 3} more" if len(changes) > 3 else ""
        raise InputError(
            f"{folder} was started with other settings: {'; '.join(changes[:3])}{more}. "
            "Repeat the earlier settings to resume, or choose another output folder."
        )


def require_kind(folder: Path, manifest: str, contents: tuple[str, ...]) -> None:
    """Refuse a folder that holds another kind of job, or any of `contents` without `manifest`."""
    if (folder / manifest).exists():
        return
    for name in (*MANIFESTS, *contents):
        if (folder / name).exists():
            description = MANIFESTS.get(name, f"{name}, but no {manifest}")
            raise InputError(f"{folder} already holds {description}. Choose another output folder.")


# Building an adapter for a dataclass takes longer than validating a file with it.
_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def _brief(value: Any) -> str:
    text = json.dumps(value)
    if len(text) <= 70:
        return text
    return f"a list of {len(value)}" if isinstance(value, list) else text[:67] + "..."
