"""Time LIBERO rollouts beside vla-eval 0.8.0, which must be installed in this environment.

Each side gets one core, OSMesa, the first Spatial task, two 256 px cameras, and a policy that gives
15 constant actions at a time. An episode is timed from its first observation to the next one's, so
that its 220 steps and one reset count, and start-up does not. Use an idle machine.

We must be at least 10 times faster.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from envs import find_benchmark
from envs.libero import upstream
from probes import EvalConfig, Policy, Reply, Request, evaluate, load_config

STEPS = 220
TARGET = 10
CHUNK = np.tile(np.array([0.05, 0, 0, 0, 0, 0, -1], np.float32), (15, 1))


def time_ours(episodes: int, folder: Path) -> list[float]:
    beginnings = []

    class Constant(Policy):
        def act(self, requests: Sequence[Request]) -> list[Reply]:
            (request,) = requests
            assert [frame.shape for frame in request.observation.images.values()] == [
                (256, 256, 3)
            ] * 2
            if request.step == 0:
                beginnings.append(time.perf_counter())
            return [Reply(CHUNK, give_up=len(beginnings) > episodes)]

    plan = ["benchmark=libero_spatial", "tasks=[0]", f"episodes={episodes + 1}", "workers=1"]
    settings = [*plan, "benchmark.renderer=osmesa", f"output={folder}"]
    evaluate(load_config(EvalConfig, settings), Constant())
    rows = map(json.loads, (folder / "episodes.jsonl").read_text().splitlines())
    assert [row["steps"] for row in rows] == [STEPS] * episodes + [0]
    return beginnings


def time_vla_eval(episodes: int, folder: Path) -> list[float]:
    import vla_eval
    from vla_eval.model_servers.predict import PredictModelServer

    # LIBERO's own settings, kept out of the home folder.
    libero = upstream.load_package()
    libero.config_file = folder / "config.yaml"
    libero.config_file.write_text(json.dumps(libero.get_default_path_dict()))
    beginnings = []

    class Constant(PredictModelServer):  # type: ignore[misc]
        def predict(self, observation: Any, context: Any) -> dict[str, Any]:
            assert [frame.shape for frame in observation["images"].values()] == [(256, 256, 3)] * 2
            if context.step == 0:
                beginnings.append(time.perf_counter())
            if len(beginnings) > episodes:
                raise RuntimeError("The timing is done. This ends the last episode on purpose.")
            return {"actions": CHUNK}

    benchmark = {
        "benchmark": "vla_eval.benchmarks.libero.benchmark:LIBEROBenchmark",
        "episodes_per_task": episodes + 1,
        "max_tasks": 1,
        "params": {
            "suite": "libero_spatial",
            "seed": 0,
            "send_wrist_image": True,
            "send_state": True,
        },
    }
    config = {"render": "cpu", "output_dir": str(folder), "benchmarks": [benchmark]}
    (result,) = vla_eval.evaluate(
        Constant(chunk_size=len(CHUNK)), config, docker=False, no_save=True
    )
    assert [row["steps"] for row in result["tasks"][0]["episodes"][:episodes]] == [STEPS] * episodes
    return beginnings


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=3, help="timed on each side")
    episodes = parser.parse_args().episodes
    os.environ.update(find_benchmark("libero_spatial").fetch_assets(), LP_NUM_THREADS="0")
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    medians = []
    for name, side in (
        ("manipaudit", time_ours),
        (f"vla-eval {version('vla-eval')}", time_vla_eval),
    ):
        with (
            tempfile.TemporaryDirectory() as folder,
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
        ):
            beginnings = process.submit(side, episodes, Path(folder)).result()
        seconds = [later - earlier for earlier, later in pairwise(beginnings)]
        medians.append(statistics.median(seconds))
        each = ", ".join(f"{value:.2f}" for value in seconds)
        print(
            f"{name}: {1000 * medians[-1] / STEPS:.1f} ms a step; episodes of {each} s", flush=True
        )
    ratio = medians[1] / medians[0]
    print(f"{ratio:.1f} times faster; the target is {TARGET}")
    return int(ratio < TARGET)


if __name__ == "__main__":
    sys.exit(main())
