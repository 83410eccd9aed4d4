"""The protocol fields that must match for a run or a demo store to resume."""

from collections.abc import Mapping
from typing import Any


def under_condition(record: Mapping[str, Any], condition: str | None) -> dict[str, Any]:
    """`record`, with no condition in its `protocol` but this one, and that without its wording.

    A later release may add or reword conditions, and folders must still go on.
    """
    protocol = record.get("protocol") or {}
    own = [c for c in protocol.get("conditions", ()) if c["name"] == condition]
    conditions = [{**c, "description": None} for c in own]
    return {**record, "protocol": {**protocol, "conditions": conditions}}
