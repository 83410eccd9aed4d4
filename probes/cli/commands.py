"""The commands about simulators.

`probes` imports each job on first use, so that no command waits for what another needs.
"""

import contextlib
from argparse import Namespace
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import probes
from probes.cli import dependence, tables
from probes.cli.episodes import with_forest_plot
from probes.cli.groups import config_groups
from probes.cli.result import Result
from probes.diagnostics.shapes import WITHOUT_SIMULATOR
from probes.envs import InputError, all_benchmarks, find_benchmark
from probes.errors import MachineryError
from probes.files import plain
from probes.records.summary import summarize


def train(arguments: Namespace) -> Result:
    config = probes.load_config(probes.TrainConfig, arguments.overrides)
    return _summarized(probes.train, config)


def evaluate(arguments: Namespace) -> Result:
    config = probes.load_config(probes.EvalConfig, arguments.overrides)
    return _summarized(probes.evaluate, config)


def collect(arguments: Namespace) -> Result:
    config = probes.load_config(probes.CollectConfig, arguments.overrides)
    return Result(probes.collect(config), tables.show_demos)


def overfit(arguments: Namespace) -> Result:
    config = probes.load_config(probes.OverfitConfig, arguments.overrides)
    return with_forest_plot(probes.overfit(config), arguments.plot)


def proximity(arguments: Namespace) -> Result:
    config = probes.load_config(probes.ProximityConfig, arguments.overrides)
    return Result(probes.proximity(config), dependence.show_proximity)


def listing(arguments: Namespace) -> Result:
    if arguments.benchmark is not None:
        chosen = find_benchmark(arguments.benchmark)
        names = [protocol.name for protocol in (chosen.protocol, *chosen.other_protocols)]
        return Result({**plain(chosen.protocol), "protocols": names}, tables.show_protocol)
    groups = config_groups()
    benchmarks = [
        {
            "name": benchmark.name,
            "description": benchmark.description,
            "tasks": len(benchmark.protocol.tasks),
            "episodes": benchmark.protocol.episodes,
            "conditions": [condition.name for condition in benchmark.protocol.conditions],
        }
        for benchmark in all_benchmarks()
    ]
    policies = [name for name in groups["policy"] if name != "checkpoint"]
    data = {
        "benchmarks": benchmarks,
        "experiments": groups["experiment"],
        "policies": policies,
        "scores_only": list(WITHOUT_SIMULATOR),
    }
    return Result(data, tables.show_listing)


def doctor(arguments: Namespace) -> Result:
    from probes.workflows.doctor import examine, is_healthy

    name = arguments.benchmark
    if arguments.python and name is None:
        raise InputError("--python is for one benchmark's simulator. Give --benchmark NAME too.")
    benchmarks = all_benchmarks() if name is None else [find_benchmark(name)]
    checks = examine(benchmarks, arguments.python)
    data = {"healthy": is_healthy(checks), "checks": [asdict(check) for check in checks]}
    return Result(data, tables.show_checks, succeeded=is_healthy(checks))


def _summarized(job: Callable[[Any], dict[str, Any]], config: Any) -> Result:
    """A job that faults have cut short still shows how far it got."""
    try:
        return Result(job(config), tables.show_summary)
    except MachineryError as error:
        with contextlib.suppress(InputError):
            return Result(summarize(config.output), tables.show_summary, error=error)
        raise
