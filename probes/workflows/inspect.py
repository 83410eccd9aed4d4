"""Inspecting a benchmark's starts with no policy. What each start showed is kept in the cache."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from PIL import Image

from probes.analysis.integrity import (
    Integrity,
    find_faults,
    find_integrity,
    require_comparable,
)
from probes.envs import BOOT_SCRIPT, Episode, find_benchmark, is_plugin
from probes.policies.builtin import GiveUpPolicy
from probes.records import inspection as inspection_files
from probes.records.departures import protocol_notes, stand_in_notes
from probes.records.inspection import STARTS, Inspection, InspectionRecord, Start
from probes.records.outcome import Fault, Outcome
from probes.records.trace import episode_file_stem
from probes.report.integrity import draw_sheet
from probes.rollout.engine import Engine
from probes.rollout.plan import Plan, make_plan
from probes.rollout.play import Recording
from probes.system.cache import cache_entry
from probes.system.errors import MachineryError
from probes.system.files import (
    fingerprint,
    plain,
    replacing,
    require_kind,
    write_json,
)
from probes.system.journal import append_row, prepare_to_append, read_rows
from probes.system.locks import locked
from probes.system.progress import progress_bar
from probes.system.text import counted
from probes.workflows.config import InspectConfig
from probes.workflows.recorded_plan import open_run
from probes.workflows.saving import save_result

_PICTURES = 6  # Of each task's first starts.
_PICTURE_WIDTH = 160


def inspect(config: InspectConfig) -> Integrity:
    """Everything in `config.output` is written anew. Calling it again resumes from the cache."""
    plan, folder = config.plan(), config.output
    runs = [(str(config.run), open_run(config.run))] if config.run else []
    for _, run in runs:
        require_comparable(run, plan.protocol)
    with locked(folder), Engine(plan.protocol, config.pool_options()) as engine:
        require_kind(folder, inspection_files.MANIFEST, (inspection_files.RESULT,))
        simulator = engine.describe()
        engine.require_files(plan)
        with _store_for(plan, simulator, config.benchmark.python) as store:
            inspection = Inspection(_describe(plan, simulator), _inspect(engine, plan, store))
            _save(inspection, store, folder)
        result = find_integrity(inspection, runs)
        if runs and not result.scores:
            note = f"{config.run} finished none of these starts, so its score is not compared."
            result = replace(result, notes=[*result.notes, note])
        result = save_result(result, folder / inspection_files.RESULT)
    return replace(result, written=[*result.written, str(folder / inspection_files.SHEET)])


@contextlib.contextmanager
def _store_for(plan: Plan, simulator: dict[str, Any], python: str | None) -> Iterator[Path]:
    """A user's own benchmark is never cached, as we could not tell that its code has changed."""
    protocol = plan.protocol
    if is_plugin(protocol.benchmark) or protocol.is_bridged:
        with tempfile.TemporaryDirectory() as scratch:
            yield Path(scratch)
        return
    code = [path.read_text("utf-8") for path in sorted(BOOT_SCRIPT.parent.rglob("*.py"))]
    assets = dict(find_benchmark(protocol.benchmark).fetch_assets())
    key = fingerprint([plain(protocol), plan.condition, simulator, python, assets, code])
    with locked(store := cache_entry("starts", f"{protocol.benchmark}-{key}"), wait=True):
        yield store


def _inspect(engine: Engine, plan: Plan, store: Path) -> list[Start]:
    prepare_to_append(store / STARTS)
    known = {(row.task, row.episode): row for _, row in read_rows(store / STARTS, Start)}
    if pending := [e for e in plan.episodes if (e.task, e.index) not in known]:
        with progress_bar("Inspecting", plan.size, "start", plan.size - len(pending)) as bar:
            engine.run(pending, [GiveUpPolicy(cameras=())], _StartWriter(store, known, bar.update))
    if missing := sum((e.task, e.index) not in known for e in pending):
        raise MachineryError(f"{counted(missing, 'start')} met repeated faults.")
    return [known[task, index] for task, count in plan.counts.items() for index in range(count)]


def _describe(plan: Plan, simulator: dict[str, Any]) -> InspectionRecord:
    changes = {key: value for key, value in plan.overrides.items() if key.startswith("benchmark.")}
    notes, condition = protocol_notes(changes), plan.protocol.condition(plan.condition)
    inspected, every = len(plan.tasks), sum(map(condition.applies_to, plan.protocol.tasks))
    if inspected < every:
        notes.append(f"The starts of only {inspected} of the {every} tasks were inspected.")
    names = [task.name for task in plan.tasks]
    whole = make_plan(plan.protocol, plan.condition, "test", names)
    unequal = {task: (count, whole.counts[task]) for task, count in plan.counts.items()}
    return InspectionRecord(
        benchmark=plan.protocol.benchmark,
        condition=plan.condition,
        tasks=names,
        episodes=plan.episodes_per_task,
        offered=whole.episodes_per_task,
        unequal={} if plan.is_even and whole.is_even else unequal,
        tasks_left_out=every - inspected,
        instructions={task.name: task.instruction for task in plan.protocol.tasks},
        bridged=plan.protocol.is_bridged,
        notes=notes + stand_in_notes(simulator),
    )


def _save(inspection: Inspection, store: Path, folder: Path) -> None:
    faults, record = find_faults(inspection), inspection.record
    pictures = {
        task: [
            (Image.open(_picture_path(store, task, index)).copy(), faults[task, index])
            for index in range(min(_PICTURES, record.counts(task)[0]))
        ]
        for task in record.tasks
    }
    write_json(folder / inspection_files.MANIFEST, record.model_dump())
    with replacing(folder / STARTS) as stream:
        stream.writelines(f"{start.model_dump_json()}\n".encode() for start in inspection.starts)
    draw_sheet(pictures, folder / inspection_files.SHEET)


def _picture_path(store: Path, task: str, episode: int) -> Path:
    return store / f"{episode_file_stem(task, episode)}.png"


class _StartWriter:
    def __init__(
        self, store: Path, starts: dict[tuple[str, int], Start], on_start: Callable[[], object]
    ) -> None:
        self._store = store
        self._starts = starts
        self._on_start = on_start

    def recording_for(self, episode: Episode) -> Recording:
        return Recording(inspect="with_picture" if episode.index < _PICTURES else "without_picture")

    def add_outcome(self, outcome: Outcome, recording: Recording) -> None:
        assert recording.findings is not None
        if (frame := recording.findings["picture"]) is not None:
            size = (_PICTURE_WIDTH, max(1, _PICTURE_WIDTH * frame.shape[0] // frame.shape[1]))
            with replacing(_picture_path(self._store, *outcome.key)) as stream:
                Image.fromarray(frame).resize(size).save(stream, "PNG")
        identity = outcome.model_dump(include={"task", "episode", "start_hash"})
        self._starts[outcome.key] = start = Start.model_validate(identity | recording.findings)
        append_row(self._store / STARTS, start)
        self._on_start()

    def add_fault(self, fault: Fault) -> None:
        """The scheduler has logged it."""
