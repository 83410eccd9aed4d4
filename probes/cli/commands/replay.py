"""Play a run's actions again with no policy: verify its score, or film its episodes."""

import shutil
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from probes.cli import flags
from probes.cli.output import Output
from probes.envs import InputError
from probes.records.departures import describe_overrides
from probes.report.document import Listing, Part, as_notes, as_score
from probes.rollout.pool import PoolOptions
from probes.system.paths import expand_home
from probes.system.text import counted
from probes.workflows.recorded_plan import open_run
from probes.workflows.replay import Replayed, ReplayOptions, replay

_WORKER_TIMEOUT = 300
_MOST_ROWS = 20
_CAUSES = {
    "actions": "The stored actions were changed",
    "start": "Another start was drawn",
    "state": "The states differ",
    "outcome": "The recorded outcome was changed",
}


def add_flags(command: ArgumentParser) -> None:
    command.add_argument(
        "path",
        type=expand_home,
        metavar="RUN",
        help="a run folder, or a training's for its final run",
    )
    command.add_argument(
        "--task",
        action="append",
        default=[],
        metavar="T",
        help="only this task, by name or index; may be repeated",
    )
    command.add_argument(
        "--episode",
        action="append",
        default=[],
        type=flags.between(0, 10**6),
        metavar="N",
        help="only this episode of each task; may be repeated",
    )
    command.add_argument("--failures", action="store_true", help="only the episodes that failed")
    command.add_argument(
        "--videos", type=expand_home, metavar="DIR", help="film each episode, with every camera"
    )
    command.add_argument(
        "--size",
        type=flags.between(64, 2048),
        metavar="PX",
        help="the height of each camera's view",
    )
    command.add_argument(
        "--hold",
        type=flags.between(1, 1000),
        default=0,
        metavar="STEPS",
        help="after a success, open the gripper, wait, and count those that still stand",
    )
    command.add_argument("--workers", type=flags.between(1, 1024), metavar="N")
    command.add_argument("--python", metavar="PATH", help="the interpreter that has the simulator")
    command.add_argument("--renderer", metavar="NAME", help="by default, the first that works")


def run(arguments: Namespace) -> Output:
    if arguments.size and not arguments.videos:
        raise InputError("--size goes with --videos DIR. Give that too, or leave it out.")
    if arguments.hold and arguments.failures:
        raise InputError("--hold tests successes, which --failures leaves out. Give one of them.")
    if arguments.videos and arguments.videos.is_file():
        raise InputError(f"{arguments.videos} is a file. Give --videos a folder.")
    python = arguments.python and shutil.which(expand_home(arguments.python))
    if arguments.python is not None and not python:
        raise InputError(f"There is no program {arguments.python}. Give --python an interpreter.")
    options = ReplayOptions(
        tasks=arguments.task,
        episodes=arguments.episode,
        failures=arguments.failures,
        videos=arguments.videos,
        size=arguments.size,
        hold=arguments.hold,
    )
    pool = PoolOptions(arguments.workers, _WORKER_TIMEOUT, python, arguments.renderer)
    result = replay(open_run(arguments.path), options, pool)
    return Output(result, list(_describe(result, options)), succeeded=not result.differing)


def _describe(result: Replayed, options: ReplayOptions) -> Iterator[Part]:
    if not result.episodes:
        yield f"No finished episode{' failed' * options.failures} among those chosen."
        yield from as_notes(result.notes)
        return
    unit = "%" * (result.top_score == 1)
    now, then = (as_score(s, result.top_score) for s in (result.score, result.recorded_score))
    part = f" of the run's {result.planned:,}" * (result.episodes < result.planned)
    yield (
        f"{result.reproduced:,} of {counted(result.episodes, 'outcome')} reproduced. These "
        f"episodes{part} score {now}{unit}, and were recorded as {then}{unit}."
    )
    if result.differing:
        rows = [
            (f"{d.task} {d.episode}", d.recorded_score, d.score, _CAUSES[d.cause], d.step)
            for d in result.differing[:_MOST_ROWS]
        ]
        caption = f"The first {_MOST_ROWS}; --json has all." * (len(result.differing) > _MOST_ROWS)
        headings = ["Episode", "Recorded", "Replayed", "Cause", "By step"]
        yield Listing("differing", caption, headings, rows)
    if result.drifted:
        first = min(result.drifted, key=lambda departure: departure.step or 0)
        yield (
            f"In {counted(len(result.drifted), 'episode')} the outcome holds but the states "
            f"differ, as they may on another processor: first by step {first.step} of "
            f"{first.task} {first.episode}."
        )
    elif not result.differing:
        yield "Every state that was checked is the same to the last bit."
    if result.held is not None:
        yield (
            f"{result.held:,} of {counted(result.successes, 'success', 'successes')} still stood "
            f"after {counted(options.hold, 'step')} with the gripper open."
        )
    changes = describe_overrides(result.overrides)
    protocol = (
        f"{result.benchmark} with {changes}" if changes else f"the official {result.benchmark}"
    )
    yield (
        f"This shows what these actions score on {protocol}. It does not show which model chose "
        "them, what that model was given, or how many tries it had."
    )
    if result.written:
        yield f"Wrote {counted(len(result.written), 'video')} to {options.videos}"
    yield from as_notes(result.notes)
