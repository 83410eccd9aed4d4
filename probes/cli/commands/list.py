"""List the benchmarks and recipes, one benchmark's tasks, or the runs in a folder."""

from argparse import ArgumentParser, Namespace
from dataclasses import dataclass
from pathlib import Path

from probes.cli.groups import config_groups
from probes.cli.output import Output
from probes.envs import Benchmark, InputError, all_benchmarks, find_benchmark
from probes.records.folders import list_runs
from probes.report.document import Listing, Part, as_notes, as_range, as_score
from probes.report.scores import SCORE_HEADINGS
from probes.system.files import plain
from probes.system.paths import expand_home


@dataclass(frozen=True)
class ListedBenchmark:
    name: str
    description: str
    caveat: str | None
    tasks: int
    episodes: int
    conditions: list[str]


def add_flags(command: ArgumentParser) -> None:
    command.add_argument("benchmark", nargs="?", metavar="BENCHMARK|runs")
    command.add_argument(
        "folder", nargs="?", type=expand_home, metavar="DIR", help="with runs; by default, here"
    )


def run(arguments: Namespace) -> Output:
    if arguments.benchmark == "runs":
        return _describe_runs(arguments.folder or Path())
    if arguments.folder:
        raise InputError("Only `list runs DIR` takes a folder. Leave it out.")
    if arguments.benchmark is not None:
        return _describe(find_benchmark(arguments.benchmark))
    benchmarks = [
        ListedBenchmark(
            name=benchmark.name,
            description=benchmark.description,
            caveat=benchmark.caveat,
            tasks=len(benchmark.protocol.tasks),
            episodes=benchmark.protocol.episodes,
            conditions=[condition.name for condition in benchmark.protocol.conditions],
        )
        for benchmark in all_benchmarks()
    ]
    rows = [
        (
            b.name,
            _size(find_benchmark(b.name)),
            ", ".join(b.conditions),
            b.description + (f" ({b.caveat})" if b.caveat else ""),
        )
        for b in benchmarks
    ]
    groups = config_groups()
    names = {
        "bridges": ["gymnasium:[MODULE:]ID", "vla_eval:MODULE:CLASS"],
        "experiments": groups["experiment"],
        "policies": [name for name in groups["policy"] if name != "checkpoint"],
    }
    table = Listing("benchmarks", "", ["Benchmark", "Tasks x episodes", "Conditions", ""], rows)
    lines = [f"{kind.capitalize()}: {', '.join(options)}" for kind, options in names.items()]
    return Output({"benchmarks": benchmarks, **names}, [table, *lines])


def _size(benchmark: Benchmark) -> str:
    tasks = len(benchmark.protocol.tasks)
    if starts := benchmark.unequal_starts("official"):
        return f"{tasks} tasks, {sum(starts.values()):,} in all"
    return f"{tasks} x {benchmark.protocol.episodes}"


def _describe_runs(root: Path) -> Output:
    runs = list_runs(root)
    rows = [
        (
            run.path,
            run.state.replace("_", " "),
            run.benchmark,
            run.policy or run.kind,
            run.condition and f"{run.condition}, {run.split}",
            None if run.planned is None else f"{run.episodes} of {run.planned}",
            as_score(run.score, run.top_score),
            as_range(run.interval, run.top_score),
            {True: "yes", False: "no", None: None}[run.official],
        )
        for run in runs
    ]
    headings = ["Folder", "State", "Benchmark", "Policy", "Starts", "Episodes", *SCORE_HEADINGS]
    problems = [run.problem for run in runs if run.problem]
    table = Listing("runs", "", [*headings, "Official"], rows, problems)
    return Output({"runs": runs}, [table if runs else f"Found no runs in {root}."])


def _describe(benchmark: Benchmark) -> Output:
    official = benchmark.protocol
    if official.is_bridged:
        raise InputError("A bridged benchmark's tasks come from its simulator. Use `doctor` on it.")
    protocols = [protocol.name for protocol in (official, *benchmark.other_protocols)]
    rows = [(i, task.name, task.horizon, task.instruction) for i, task in enumerate(official.tasks)]
    parts: list[Part] = [
        Listing("tasks", "", ["Index", "Task", "Horizon", "Instruction"], rows),
        f"Protocols: {', '.join(protocols)}. Shown here: {official.name}",
        f"Tasks x episodes: {_size(benchmark)}",
        f"Cameras: {', '.join(f'{c.name} ({c.width} x {c.height})' for c in official.cameras)}",
        f"Actions: {', '.join(official.action_space.labels)}",
        *(f"Condition {c.name}: {c.description}" for c in official.conditions),
        *as_notes([benchmark.caveat] if benchmark.caveat else []),
    ]
    return Output({**plain(official), "protocols": protocols, "caveat": benchmark.caveat}, parts)
