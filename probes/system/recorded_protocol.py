"""The protocol fields that must match for a run or a demo store to resume."""

from collections.abc import Mapping
from typing import Any


def under_condition(record: Mapping[str, Any], condition: str | None) -> dict[str, Any]:
    """A copy of `record` whose protocol has only this condition, without its description.

    A later release may add or reword conditions, or give a task an expert, and existing folders
    must still resume.
    """
    protocol = record.get("protocol") or {}
    used = [c for c in protocol.get("conditions", ()) if c["name"] == condition]
    conditions = [{**c, "description": None} for c in used]
    tasks = [{**task, "has_expert": None} for task in protocol.get("tasks", ())]
    return {**record, "protocol": {**protocol, "conditions": conditions, "tasks": tasks}}
