"""Our own run folders as outcome tables."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from probes.records import run as run_files
from probes.records.departures import stand_in_notes
from probes.records.groups import known_benchmark, robustness_notes
from probes.records.identity import Identity
from probes.records.outcome import Status
from probes.records.run import Run, RunRecord, read_run
from probes.records.statuses import CUT_SHORT, EXTENDED, PENDING
from probes.records.table import Table, TaskName
from probes.stats.arrays import Integers
from probes.system.files import fingerprint

_INFLATED = "The gap on the episodes that reached an early decision is likely to be inflated."
_SCHEMA = pa.schema(
    {
        **dict.fromkeys(("task", "condition", "status", "start_hash", "state_hash"), pa.string()),
        **dict.fromkeys(("episode", "score", "chunk"), pa.int64()),
        "cost": pa.float64(),
    }
)


def read_run_table(folder: Path) -> Table:
    """Read the journal quickly with Arrow. If it looks wrong, `read_run` finds the bad line."""
    record = run_files.read_run_record(folder)
    options = pa.json.ParseOptions(explicit_schema=_SCHEMA, unexpected_field_behavior="ignore")
    with contextlib.suppress(pa.ArrowException, OSError):
        rows = pa.json.read_json(folder / run_files.OUTCOMES, parse_options=options)
        if _are_valid(rows, record) and (table := _join(folder, record, rows)):
            return table
    return run_table(read_run(folder))


def run_table(run: Run) -> Table:
    columns = {
        name: [getattr(row, name) for row in run.outcomes.values()] for name in _SCHEMA.names
    }
    table = _join(run.folder, run.record, pa.table(columns, _SCHEMA))
    assert table is not None, "read_run has checked the outcomes"
    return table


def _are_valid(rows: pa.Table, record: RunRecord) -> bool:
    allowed = {
        "condition": [record.plan.condition],
        "status": get_args(Status),
        "task": list(record.plan.episodes),
        "score": range(record.protocol.top_score + 1),
    }
    return not any(column.null_count for column in rows.drop("cost").columns) and all(
        pc.all(pc.is_in(rows[name], pa.array(values))).as_py() for name, values in allowed.items()
    )


def _join(folder: Path, record: RunRecord, rows: pa.Table) -> Table | None:
    """Match the outcomes to the plan. None if an outcome is not in it, or appears twice."""
    plan, names = record.plan, list(record.plan.episodes)
    task = np.repeat(np.arange(len(names)), [len(indices) for indices in plan.episodes.values()])
    episode: Integers = np.fromiter(
        (i for indices in plan.episodes.values() for i in indices), np.int64
    )
    row_task = np.asarray(pc.index_in(rows["task"], pa.array(names, pa.string())), np.int64)
    keys = np.asarray(rows["episode"]) * len(names) + row_task
    row_of = pc.index_in(pa.array(episode * len(names) + task), pa.array(keys))
    if len(row_of) - row_of.null_count != len(rows):
        return None

    def column(name: str) -> pa.Array:
        return rows[name].combine_chunks().take(row_of)

    step, trained_on = map((record.method.model_extra or {}).get, ("step", "trained_on"))
    method = record.method.model_dump(exclude={"chunk", "exact_batch"})
    name = _policy_name(record.method.model_dump())
    settings = _settings(record, pc.max(rows["chunk"]).as_py())
    notes = stand_in_notes(record.environment)
    notes += robustness_notes(plan.benchmark, settings.get("protocol"))
    if plan.ablation:  # With an input changed, it is another policy.
        notes.append(f"{folder} is an ablation, {plan.ablation.get('input')}, and no usual run.")
        name, method["ablation"] = f"{name} with {plan.ablation.get('input')}", plan.ablation
    cut_short_by = None
    if len(rows) < len(task) and (record.sequential or record.searched):
        cut_short_by = "stop_early" if record.sequential else "search"
        notes.append(CUT_SHORT[cut_short_by])
    if record.sequential and record.sequential.episodes < len(task):
        notes.append(_INFLATED)
    extended = bool((record.model_extra or {}).get("extended_after"))
    starts = {"start_hash": column("start_hash")}
    # A bridged benchmark may ignore its seed. Elsewhere starts may share a state, as CALVIN's do.
    is_bridged = "benchmark.bridge" in record.overrides
    if is_bridged and len(rows["state_hash"].unique()) < len(rows["start_hash"].unique()):
        starts["layout"] = column("state_hash")
    return Table(
        source=str(folder),
        policy=name,
        benchmark=plan.benchmark,
        condition=plan.condition,
        top_score=record.protocol.top_score,
        tasks=_task_names(record),
        task=task,
        score=np.asarray(column("score").fill_null(0)),
        episode=pa.array(episode).cast(pa.string()),
        status=column("status").fill_null(PENDING),
        starts=starts,
        step=step if isinstance(step, int) else None,
        method_id=fingerprint(method),
        identity=record.identity or Identity(),
        demos_id=trained_on.get("fingerprint") if isinstance(trained_on, dict) else None,
        notes=notes + [EXTENDED] * extended,
        extended=extended,
        cut_short_by=cut_short_by,
        rounds=record.sequential.rounds if record.sequential else None,
        cost=column("cost") if rows["cost"].null_count < len(rows) else None,
        origin=_origin(method, record.identity),
        settings=settings,
    )


def control_of(model: Mapping[str, Any]) -> Literal["blind", "no_task"] | None:
    """Which of the probe's controls a model's settings make, if any."""
    if model.get("image") is False:
        return "blind"
    return "no_task" if model.get("task_code") is False and not model.get("per_task") else None


def _policy_name(method: Mapping[str, Any]) -> str:
    """Our probe's controls all record the name `probe`."""
    name, model = str(method["name"]), method.get("model")
    if name == "probe" and isinstance(model, dict):
        name = {"blind": "blind probe", "no_task": "probe with no task code", None: name}[
            control_of(model)
        ]
        demos = method.get("trained_on")
        if isinstance(demos, dict) and demos.get("condition") not in (None, "official"):
            name += f" from {demos['condition']} demos"
    return name if method.get("step") is None else f"{name} at step {method['step']}"


def _origin(method: Mapping[str, Any], identity: Identity | None) -> dict[str, str]:
    """`policy_hash` covers all that the run recorded of its policy, but for the chunk."""
    demos, models = method.get("trained_on"), method.get("models")
    cells = {
        "policy_hash": fingerprint([method, identity and identity.model_dump()]),
        "weights_hash": method.get("checkpoint_sha256") or method.get("checkpoint_checksum"),
        "policy_models": ", ".join(map(str, models)) if isinstance(models, list) else None,
        "trained_on": isinstance(demos, dict)
        and f"{demos.get('demos')} demos, {demos.get('source')}",
    }
    return {name: str(cell) for name, cell in cells.items() if cell}


def _task_names(record: RunRecord) -> list[TaskName]:
    """Other tools number a task within its own suite, even when they run several."""
    protocol = record.protocol.model_dump()
    places = {
        task["name"]: (record.plan.benchmark, i) for i, task in enumerate(protocol.get("tasks", ()))
    }
    benchmark = known_benchmark(record.plan.benchmark)
    for suite, names in benchmark.suites.items() if benchmark else ():
        places.update({name: (suite, index) for index, name in enumerate(names)})
    sentences = {task["name"]: task["instruction"] for task in protocol.get("tasks", ())}
    return [
        TaskName(name, sentences.get(name), *places.get(name, ())) for name in record.plan.episodes
    ]


def _settings(record: RunRecord, chunk: int | None) -> dict[str, str]:
    protocol, renderer = record.protocol.model_dump(), record.environment.get("renderer") or {}
    planned = [task for task in protocol.get("tasks", ()) if task["name"] in record.plan.episodes]
    settings: dict[str, Any] = {
        "protocol": protocol.get("name"),
        "split": record.plan.split,
        "simulator seed": record.plan.seed,
        "horizon": sorted({task["horizon"] for task in planned}),
        "cameras": [
            f"{c['name']} {c['width']} x {c['height']}" for c in protocol.get("cameras", ())
        ],
        "rendering": [name for name, on in protocol.get("settings", {}).items() if on] or "plain",
        "renderer": renderer.get("backend"),
        "rendering device": renderer.get("device"),
        "simulator": [f"{k} {v}" for k, v in (record.environment.get("simulator") or {}).items()],
        "stand-in assets": record.environment.get("stand_ins") or None,
        # Prefer the configured chunk: if all episodes end early, the recorded one is shorter.
        "executed chunk": (record.method.model_extra or {}).get("chunk", chunk),
    }
    return {
        name: ", ".join(map(str, value)) if isinstance(value, list) else str(value)
        for name, value in settings.items()
        if value is not None
    }
