"""The parts of a record that must match for a run or a demo store to resume."""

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


def extended_to(record: Mapping[str, Any], wanted: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of `record` with the episodes of `wanted`'s plan, if those only add to its own."""
    plan = record.get("plan") or {}
    old, new = plan.get("episodes") or {}, (wanted.get("plan") or {}).get("episodes") or {}
    only_adds = list(old) == list(new) and all(new[t][: len(old[t])] == old[t] for t in old)
    return {**record, "plan": {**plan, "episodes": new}} if only_adds else dict(record)
