"""Reads back what the real wandb client wrote, offline."""

import json
import struct

from wandb.proto.wandb_internal_pb2 import Record

BLOCK, FILE_HEADER, FRAGMENT_HEADER = 32768, 7, struct.Struct("<IHB")
WHOLE, LAST = 1, 4


def read_records(folder):
    """The log is in LevelDB's format: records, cut into fragments at the ends of blocks."""
    (path,) = folder.glob("wandb/offline-run-*/*.wandb")
    data, position, record = path.read_bytes(), FILE_HEADER, b""
    while position + FRAGMENT_HEADER.size <= len(data):
        if (room := BLOCK - position % BLOCK) < FRAGMENT_HEADER.size:
            position += room
            continue
        _, length, kind = FRAGMENT_HEADER.unpack_from(data, position)
        position += FRAGMENT_HEADER.size + length
        record += data[position - length : position]
        if kind in (WHOLE, LAST):
            yield Record.FromString(record)
            record = b""


def as_dict(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def history(folder):
    return [as_dict(r.history.item) for r in read_records(folder) if r.HasField("history")]
