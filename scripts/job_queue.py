"""Running `manipaudit train` commands, one at a time on each device, with the cores shared out."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from probes import TrainConfig, load_config

_MANIPAUDIT = [sys.executable, "-c", "from probes.cli.main import main; raise SystemExit(main())"]


@dataclass(frozen=True)
class Job:
    name: str
    folder: Path
    overrides: Sequence[str]

    @property
    def config(self) -> TrainConfig:
        return load_config(TrainConfig, [*self.overrides, f"output={self.folder}"])

    @property
    def log(self) -> Path:
        return self.folder / "train.log"


def share_cores(shares: int) -> list[list[int]]:
    """With fewer cores than shares, some are shared."""
    cores = sorted(os.sched_getaffinity(0))
    return [
        part.tolist() for part in np.array_split(np.resize(cores, max(shares, len(cores))), shares)
    ]


def run_jobs(jobs: Sequence[Job], devices: Sequence[str], settings: Sequence[str]) -> list[Job]:
    """Run every job, with `settings` where it has none of its own. Return those that failed."""
    waiting, failed, cores = list(jobs), [], share_cores(len(devices))
    running: dict[int, tuple[Job, subprocess.Popen[bytes]]] = {}
    try:
        while waiting or running:
            for slot, device in enumerate(devices):
                if slot in running and (status := running[slot][1].poll()) is not None:
                    job, _ = running.pop(slot)
                    _report(f"{job.name}: {f'exit status {status}' if status else 'done'}")
                    failed += [job] if status else []
                if slot not in running and waiting:
                    job = waiting.pop(0)
                    running[slot] = job, _start(job, [*settings, f"device={device}"], cores[slot])
                    _report(f"{job.name}: running on {device}; see {job.log}")
            time.sleep(0.5)
    finally:
        for _, process in running.values():
            process.terminate()  # It keeps its finished work.
        for _, process in running.values():
            process.wait()
    return failed


def _start(job: Job, settings: Sequence[str], cores: Sequence[int]) -> subprocess.Popen[bytes]:
    job.folder.mkdir(parents=True, exist_ok=True)
    with job.log.open("ab") as log:
        process = subprocess.Popen(
            [*_MANIPAUDIT, "train", *settings, *job.overrides, f"output={job.folder}"],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,  # Or Ctrl-C would reach it twice.
        )
    os.sched_setaffinity(process.pid, cores)
    return process


def _report(line: str) -> None:
    print(f"{time.strftime('%H:%M')} {line}", file=sys.stderr, flush=True)
