"""Time the rollout engine itself: its overhead, how it scales, and what a sweep costs.

Use an idle Linux machine with two cores or more.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import psutil
from processes import in_new_process
from timing import Constant, judge, run, show

from probes import Evaluator, Reply, Request, TrainConfig, load_config, train

METAWORLD = ["benchmark=metaworld_mt10"]
STILL = np.zeros((8, 4))


def overhead(repeats: int) -> bool:
    """The time per chunk when the step, the frames and the policy cost nothing, on one core."""

    def milliseconds() -> float:
        policy = Constant([[0]])
        run(policy, "benchmark=waiting", "workers=1", "episodes=301")
        return 1000 * (policy.beginnings[-1] - policy.beginnings[0]) / (300 * 15)

    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    each = [milliseconds() for _ in range(repeats)]
    return judge("Milliseconds a chunk", show("With two 256 px cameras", each, " ms"), most=1)


def two_workers(repeats: int) -> bool:
    """The engine and the policy share the workers' cores."""
    cores = sorted(os.sched_getaffinity(0))[:2]

    class Pinning(Constant):
        def begin(self, handle: str) -> None:
            if len(self.beginnings) < 10:
                workers = [p for p in psutil.Process().children() if "boot.py" in str(p.cmdline())]
                for worker, core in zip(workers, cores, strict=False):
                    worker.cpu_affinity([core])

    def rate(workers: int) -> float:
        os.sched_setaffinity(0, cores[:workers])
        policy, timed = Pinning(STILL), 20 * workers
        run(
            policy, *METAWORLD, "tasks=[1]", f"episodes={timed + 3 * workers}", f"workers={workers}"
        )
        return timed / (policy.beginnings[-1] - policy.beginnings[-1 - timed])

    one, two = zip(*((rate(1), rate(2)) for _ in range(repeats)), strict=True)
    gain = show("Two workers", two, " episodes/s") / show("One worker", one, " episodes/s")
    return judge("Two workers over one", gain, least=1.8)


def many_workers(repeats: int, workers: int = 64, latency: float = 0.01) -> bool:
    """Throughput, relative to an ideal in which no request waits for another.

    A step takes 0.5 to 1.5 times its mean, so workers in lockstep would reach about 70%.
    """
    rng = np.random.default_rng(0)

    def share_of_ideal(step: float) -> float:
        asked: list[tuple[float, float]] = []

        class Varying(Constant):
            def act(self, requests: Sequence[Request]) -> list[Reply]:
                steps = step * rng.uniform(0.5, 1.5, len(super().act(requests)))
                asked.extend((time.perf_counter(), seconds) for seconds in steps)
                return [Reply([[seconds]]) for seconds in steps]

        policy, plan = Varying([[0]], latency), [f"workers={workers}", f"episodes={12 * workers}"]
        run(policy, "benchmark=waiting", *plan)
        # From when all workers have started, until the first of them has nothing left.
        first, last = policy.beginnings[6 * workers], policy.beginnings[-1]
        busy = sum(seconds + latency for moment, seconds in asked if first <= moment < last)
        return busy / (workers * (last - first))

    shares = {
        step: show(f"Steps of {step} s", [share_of_ideal(step) for _ in range(repeats)])
        for step in (0.05, 0.1)
    }
    return judge(f"Share of the ideal with {workers} workers", shares[0.1], least=0.9)


def slow_policy(repeats: int, latency: float = 0.05) -> bool:
    """The real LIBERO with no frames and the default workers. Any batch takes `latency`."""

    def busiest(chunk: int) -> float:
        calls: list[tuple[float, float, int]] = []  # The time, idle seconds so far, and the batch.

        class Blind(Constant):
            cameras = ()

            def act(self, requests: Sequence[Request]) -> list[Reply]:
                calls.append((time.perf_counter(), psutil.cpu_times().idle, len(requests)))
                return super().act(requests)

        policy = Blind(np.tile([0.05, 0, 0, 0, 0, 0, -1], (chunk, 1)), latency)
        run(policy, "benchmark=libero_spatial", "tasks=[0]", "benchmark.horizon=105")
        # From when all workers have started, until the first of them has nothing left.
        steady = [
            call for call in calls if policy.beginnings[-16] <= call[0] <= policy.beginnings[-1]
        ]
        seconds, idle, _ = np.subtract(steady[-1], steady[0])
        cores = 1 - idle / seconds / len(os.sched_getaffinity(0))
        asked, batch = (len(steady) - 1) * latency / seconds, np.mean(steady, axis=0)[2]
        print(f"Policy {asked:.0%}, cores {cores:.0%}, mean batch {batch:.1f}")
        return float(max(asked, cores))

    shares = [show(f"Chunks of {c}", [busiest(c) for _ in range(repeats)]) for c in (1, 5, 15)]
    return judge("The busier of the policy and the cores", min(shares), least=0.9)


def long_run(repeats: int) -> bool:
    """Whether time or memory grow over 10,000 real episodes of 8 steps, each with a new start."""

    class Watching(Constant):
        def begin(self, handle: str) -> None:
            if len(self.beginnings) % 100 == 0:
                family = [psutil.Process(), *psutil.Process().children()]
                memory.append(sum(process.memory_info().rss for process in family) / 1e6)

    slowing, growth = [], []
    for _ in range(repeats):
        memory: list[float] = []
        policy, plan = Watching(STILL), ["tasks=[0]", "condition=fresh", "benchmark.horizon=8"]
        run(policy, *METAWORLD, *plan, "episodes=10001", "workers=2")
        early, late = (policy.beginnings[n] - policy.beginnings[n - 900] for n in (1000, 10_000))
        slowing.append(late / early)
        growth.append(memory[-1] / memory[len(memory) // 10])
        print(f"{early / 0.9:.2f} then {late / 0.9:.2f} ms an episode; ", end="")
        print(f"{memory[len(memory) // 10]:.0f} then {memory[-1]:.0f} MB")
    flat = judge("Time", show("At 10,000 over at 1,000, time", slowing), most=1.1)
    return judge("Memory", show("At 10,000 over at 1,000, memory", growth), most=1.1) and flat


def sweep(repeats: int, episodes: int = 1) -> bool:
    """Ten checkpoints against one. Their weights are equal, so an episode costs the same."""
    recipe = ["debug=quick", "trainer.steps=10", "trainer.checkpoint_every=1", "videos=0"]
    unchanging = ["trainer.learning_rate=1e-30", "logger.mode=disabled", "episodes=1"]
    everything = ["tasks=null", "data.demos=1", "benchmark.horizon=500"]

    def seconds(*settings: str) -> float:
        began = time.perf_counter()
        summary = run(None, "workers=2", *settings)
        steps = sum(each["effort"]["steps"] for each in summary.get("checkpoints", [summary]))
        return (time.perf_counter() - began) / steps * 500 * 100 * episodes

    with tempfile.TemporaryDirectory() as folder:
        train(load_config(TrainConfig, [*recipe, *unchanging, *everything, f"output={folder}"]))
        final = max(Path(folder).glob("checkpoints/*.ckpt"))
        ten = (f"run={folder}", f"episodes={episodes}")
        one = (f"checkpoint={final}", f"episodes={10 * episodes}")
        swept, alone = zip(*((seconds(*ten), seconds(*one)) for _ in range(repeats)), strict=True)
    cost = show("Ten checkpoints", swept, " s") / show("One checkpoint", alone, " s")
    return judge("A sweep over one checkpoint", cost, most=1.05)


def evaluator(repeats: int) -> bool:
    """From a call of an `Evaluator` to the policy's first observation, once it has been used."""

    def seconds() -> float:
        policy, began = Constant(STILL), time.perf_counter()
        evaluating.evaluate(policy)
        return policy.beginnings[0] - began

    with Evaluator([*METAWORLD, "episodes=1", "benchmark.horizon=8"]) as evaluating:
        show("The first call starts in", [seconds()], " s")
        later = show("A later one", [seconds() for _ in range(repeats)], " s")
    return judge("Seconds to start", later, most=0.2)


PARTS: dict[str, Callable[[int], bool]] = {
    part.__name__: part
    for part in (overhead, two_workers, many_workers, slow_policy, long_run, sweep, evaluator)
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:  # Registers the stand-in as a plugin.
        (package := Path(folder) / "waiting-1.dist-info").mkdir()
        (package / "METADATA").write_text("Name: waiting\nVersion: 1\n")
        entry = "[manipaudit.benchmarks]\nwaiting = waiting_benchmark:BENCHMARK\n"
        (package / "entry_points.txt").write_text(entry)
        sys.path.append(folder)
        paths = [folder, str(Path(__file__).parent), os.environ.get("PYTHONPATH")]
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        met = [in_new_process(PARTS[name], arguments.repeats) for name in arguments.parts]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
