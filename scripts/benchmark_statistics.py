"""Time the statistics against their targets. Use an idle machine.

Cutoffs are timed after imports, at their slowest of 101 baselines. Commands are timed as whole
processes, at their slowest of three runs.
"""

import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from processes import MANIPAUDIT

from probes.analysis.cutoffs import cutoffs_at, make_design
from probes.analysis.shapes import find_shape

SAMPLE_RUN = Path(__file__).resolve().parent.parent / "tests" / "samples" / "format_1" / "run"
TASKS, TRIALS = 100, 10_000

# What was measured, its value, its target and their unit.
Figure = tuple[str, float, float, str]


def time_cutoffs() -> Iterator[Figure]:
    for name in (
        "simpler_widowx",
        "libero_goal",
        "robocasa",
        "libero",
        "robotwin2_clean",
        "calvin_d_d",
    ):
        shape, slowest = find_shape(name, None, None, None), 0.0
        for baseline in np.linspace(0, shape.top_total, 101).round().astype(int).tolist():
            began = time.perf_counter()
            cutoffs_at(make_design(name, shape, 0.05, paired=True), baseline)
            slowest = max(slowest, time.perf_counter() - began)
        label = f"cutoff, {shape.tasks} x {shape.trials}, top score {shape.top_score}"
        yield label, 1000 * slowest, 50 if shape.top_score == 1 else 1000, "ms"


def run(*arguments: str | Path) -> tuple[float, float]:
    """A command's seconds and peak gigabytes."""
    runs = []
    for _ in range(3):
        began = time.perf_counter()
        process = subprocess.Popen([MANIPAUDIT, *arguments], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        runs.append((time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e9))
    return max(seconds for seconds, _ in runs), max(size for _, size in runs)


def episodes(seed: int) -> pa.Table:
    task, episode = np.divmod(np.arange(TASKS * TRIALS), TRIALS)
    score = np.random.default_rng(seed).binomial(1, 0.8, len(task))
    return pa.table({"task": [f"task_{t}" for t in task], "episode": episode, "score": score})


def write_lines(table: pa.Table, path: Path, extra: Callable[[int], dict[str, object]]) -> None:
    with path.open("w") as lines:
        rows = (row for batch in table.to_batches(10_000) for row in batch.to_pylist())
        lines.writelines(json.dumps(extra(number) | row) + "\n" for number, row in enumerate(rows))


def write_run(table: pa.Table, folder: Path) -> None:
    shutil.copytree(SAMPLE_RUN, folder)
    record = json.loads((folder / "run.json").read_text())
    record["plan"]["episodes"] = {f"task_{t}": list(range(TRIALS)) for t in range(TASKS)}
    (folder / "run.json").write_text(json.dumps(record, indent=1))
    outcome = json.loads((folder / "episodes.jsonl").read_text().splitlines()[0])
    write_lines(table, folder / "episodes.jsonl", lambda n: outcome | {"start_hash": f"{n:016x}"})


def write_inputs(folder: Path) -> None:
    for seed in (0, 1):
        table = episodes(seed)
        pa.csv.write_csv(table, folder / f"{seed}.csv")
        pa.parquet.write_table(table, folder / f"{seed}.parquet")
        write_lines(table, folder / f"{seed}.jsonl", lambda _: {})
        write_run(table, folder / f"{seed}.run")


def time_commands() -> Iterator[Figure]:
    seconds, _ = run(
        "claim", "--benchmark", "calvin_abc_d", "--baseline", "3.242", "--score", "3.4"
    )
    yield "claim", seconds, 1, "s"
    with tempfile.TemporaryDirectory() as name:
        # In another process, as a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1) as process:
            process.submit(write_inputs, Path(name)).result()
        for kind in ("csv", "jsonl", "parquet", "run"):
            seconds, size = run("compare", *(Path(name) / f"{seed}.{kind}" for seed in (0, 1)))
            yield f"compare, a million episodes a side, {kind}", seconds, 10, "s"
            yield f"compare, a million episodes a side, {kind}", size, 1, "GB"


def main() -> int:
    missed = False
    for label, value, target, unit in itertools.chain(time_cutoffs(), time_commands()):
        print(
            f"{label}: {value:.2f} {unit} (target {target}){' MISSED' * (value >= target)}",
            flush=True,
        )
        missed |= value >= target
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
