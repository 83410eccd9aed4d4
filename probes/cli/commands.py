"""The commands about simulators. Each imports its own needs, so that none waits for another's."""

import contextlib
from argparse import Namespace
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from probes.cli import tables
from probes.cli.groups import config_groups
from probes.cli.result import Result
from probes.diagnostics.shapes import WITHOUT_SIMULATOR
from probes.envs import InputError, all_benchmarks, find_benchmark
from probes.errors import MachineryError
from probes.files import plain
from probes.records.summary import summarize


def run_job(arguments: Namespace) -> Result:
    """`train`, `eval` and `collect`: the commands that take overrides and run a simulator."""
    from probes.cli.overrides import load_config
    from probes.workflows.config import CollectConfig, EvalConfig, TrainConfig

    if arguments.command == "collect":
        from probes.workflows.collect import collect

        return Result(collect(load_config(CollectConfig, arguments.overrides)), tables.show_demos)
    if arguments.command == "eval":
        from probes.workflows.evaluate import evaluate

        return _summarized(evaluate, load_config(EvalConfig, arguments.overrides))
    config = load_config(TrainConfig, arguments.overrides)
    from probes.workflows.train import train

    return _summarized(train, config)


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
    checks = examine(all_benchmarks() if name is None else [find_benchmark(name)])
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
