"""Train and evaluate the paper's LIBERO probes, and show their scores beside the published ones.

The same command resumes where it stopped. See docs/guides/final-versus-best.md.
"""

import argparse
import re
import signal
import statistics
import sys
from collections.abc import Sequence
from pathlib import Path

import preflight
from job_queue import Job, run_jobs, share_cores

from probes import InputError, MachineryError, summarize
from probes.analysis import published
from probes.envs import find_benchmark
from probes.models.devices import pick_device
from probes.report.document import Listing
from probes.report.terminal import show
from probes.system.machine import default_workers
from probes.system.text import counted

SUITES = [name for name in published.PROBES if name.startswith("libero")]
FIXED_SIMULATOR_SEED = 0
SET_BY_THE_SCRIPT = ("experiment", "benchmark", "seed", "output", "device")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--output", type=Path, default=Path("runs/libero"), metavar="DIR")
    parser.add_argument(
        "--data", metavar="PATH", help="the demos; by default the hub's official ones"
    )
    parser.add_argument("--suites", type=_words, default=SUITES, metavar="A,B")
    parser.add_argument("--seeds", type=seeds, metavar="0,1,2", help="by default the paper's one")
    parser.add_argument(
        "--gpus", type=_words, metavar="0,1", help="their indices; `cpu` is one too"
    )
    parser.add_argument("--check", action="store_true", help="stop after the checks and estimates")
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="for every training")
    return parser.parse_intermixed_args()


def plan_jobs(arguments: argparse.Namespace) -> dict[str, list[Job]]:
    if arguments.seeds and len(set(arguments.seeds)) < len(arguments.seeds):
        raise InputError("--seeds names a seed twice. Give each once.")
    for override in arguments.overrides:
        if (key := override.partition("=")[0].lstrip("+")) in SET_BY_THE_SCRIPT:
            raise InputError(f"This script sets {key} itself. See --help for its flags.")
    shared = [*([f"data.path={arguments.data}"] if arguments.data else []), *arguments.overrides]
    # The paper seeds the simulator with the training seed. We fix it, so that episodes pair.
    variants = {
        f"seed_{seed}": [f"seed={seed}", f"benchmark.seed={FIXED_SIMULATOR_SEED}"]
        for seed in arguments.seeds or ()
    }
    jobs = {}
    for suite in arguments.suites:
        if suite not in SUITES:
            raise InputError.unknown("suite", suite, SUITES)
        jobs[suite] = [
            Job(
                f"{suite} {name}",
                arguments.output / suite / name,
                [f"experiment={suite}", *seeding, *shared],
            )
            for name, seeding in (variants or {"paper_seed": []}).items()
        ]
    return jobs


def show_results(
    suites: dict[str, list[Job]], failed: Sequence[Job], arguments: argparse.Namespace
) -> None:
    """A failed job is left out even if its folder has scores, as those may be another recipe's."""
    rows = []
    for suite, jobs in suites.items():
        done = [summarize(job.folder) for job in jobs if job not in failed]
        scores = (_spread([summary[key]["score"] for summary in done]) for key in ("final", "best"))
        errors = sum(run["errors"] for summary in done for run in summary["checkpoints"])
        in_paper = _spread([published.PROBES[suite].best])
        rows.append((suite, f"{len(done)}/{len(jobs)}", errors, *scores, in_paper))
    headings = ["Suite", "Seeds", "Errors", "Final %", "Best %", "Published best %"]
    show([Listing("results", "", headings, rows)])
    config = next(iter(suites.values()))[0].config
    plan = config.plan()
    fixed = arguments.seeds or any("benchmark.seed=" in word for word in arguments.overrides)
    print(
        f"Protocol: {plan.protocol.name}, {plan.protocol.cameras[0].height} px, "
        f"{counted(plan.episodes_per_task, 'episode')} a task, "
        f"simulator seed {plan.protocol.seed if fixed else 'equal to the training seed'}"
    )
    print(f"Demos: {config.data.path}")
    print(
        "Best was picked on the episodes that score it, here and in the paper, and is optimistic."
    )
    if arguments.seeds:
        print("Scores are the mean ± sd over training seeds. The published ones are of one seed.")
    if arguments.overrides:
        print(f"NOT THE PAPER'S RECIPE: {' '.join(arguments.overrides)}")
    for job in failed:
        print(f"UNFINISHED, and left out: {job.name}. See {job.log}")


def reproduce(arguments: argparse.Namespace) -> int:
    suites = plan_jobs(arguments)
    jobs = [job for jobs in suites.values() for job in jobs]
    names = [f"cuda:{gpu}" if gpu.isdecimal() else gpu for gpu in arguments.gpus or ["auto"]]
    if odd := [name for name in names if not re.fullmatch(r"auto|cpu|cuda:\d+", name)]:
        raise InputError(f"--gpus takes indices, as in 0,1, and not {odd[0]!r}.")
    devices = [str(pick_device(name)) for name in names][: len(jobs)]
    memory_allows = default_workers(find_benchmark("libero").worker_bytes) // len(devices)
    workers = max(1, min(memory_allows, len(share_cores(len(devices))[-1])))

    renderer = preflight.check(jobs, devices, workers)
    if arguments.check:
        return 0
    failed = run_jobs(jobs, devices, [f"workers={workers}", f"benchmark.renderer={renderer}"])
    show_results(suites, failed, arguments)
    return int(bool(failed))


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split() or [text]


def seeds(text: str) -> list[int]:
    return [int(word) for word in _words(text)]


def _spread(scores: Sequence[float]) -> str:
    if not scores:
        return "-"
    mean = f"{100 * statistics.mean(scores):.1f}"
    return f"{mean} ± {100 * statistics.stdev(scores):.1f}" if len(scores) > 1 else mean


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return reproduce(parse_arguments())
    except (InputError, MachineryError, OSError) as error:
        print(error, file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("Interrupted. The same command goes on.", file=sys.stderr)
        return 130


if __name__ == "__main__":
    sys.exit(main())
