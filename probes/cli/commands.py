"""The commands about simulators.

`probes` imports each job on first use, so that no command waits for what another needs.
"""

import contextlib
from argparse import Namespace
from collections.abc import Callable
from typing import Any

import probes
from probes.cli import dependence, tables
from probes.cli.groups import config_groups
from probes.cli.result import Result
from probes.envs import InputError, all_benchmarks, find_benchmark
from probes.records.summary import summarize
from probes.system.errors import MachineryError
from probes.system.files import plain


def train(arguments: Namespace) -> Result:
    config = probes.load_config(probes.TrainConfig, arguments.overrides)
    return _summarized(probes.train, config)


def evaluate(arguments: Namespace) -> Result:
    config = probes.load_config(probes.EvalConfig, arguments.overrides)
    return _summarized(probes.evaluate, config)


def launch(arguments: Namespace) -> Result:
    from probes.cli.multirun import multirun

    launched = multirun(arguments.command, arguments.overrides)
    succeeded = not any(job["status"] for job in launched["jobs"])
    return Result(launched, tables.show_jobs, succeeded)


def collect(arguments: Namespace) -> Result:
    config = probes.load_config(probes.CollectConfig, arguments.overrides)
    return Result(probes.collect(config), tables.show_demos)


def overfit(arguments: Namespace) -> Result:
    from probes.cli.episodes import with_forest_plot  # Which `list` and `doctor` need not load.

    config = probes.load_config(probes.OverfitConfig, arguments.overrides)
    return with_forest_plot(probes.overfit(config), arguments.plot)


def proximity(arguments: Namespace) -> Result:
    config = probes.load_config(probes.ProximityConfig, arguments.overrides)
    return Result(probes.proximity(config), dependence.show_proximity)


def serve(arguments: Namespace) -> Result:
    from probes.workflows import serve
    from probes.workflows.config import ServeBenchmarkConfig, ServeCheckpointConfig

    given = arguments.overrides
    if any(word.lstrip("+").startswith(("checkpoint=", "run=")) for word in given):
        served = serve.serve_checkpoint(probes.load_config(ServeCheckpointConfig, given))
        return Result(served, tables.show_served)
    if not given or any(word.startswith("policy") for word in given):
        raise InputError("Give checkpoint=FILE with a policy=, or benchmark=NAME with output=DIR.")
    return _summarized(serve.serve_benchmark, probes.load_config(ServeBenchmarkConfig, given))


def listing(arguments: Namespace) -> Result:
    if arguments.benchmark is not None:
        chosen = find_benchmark(arguments.benchmark)
        if "bridge" in chosen.protocol.setup:
            raise InputError("Only its simulator knows a bridged benchmark. Use `doctor` on it.")
        names = [protocol.name for protocol in (chosen.protocol, *chosen.other_protocols)]
        shown = {**plain(chosen.protocol), "protocols": names, "caveat": chosen.caveat}
        return Result(shown, tables.show_protocol)
    groups = config_groups()
    benchmarks = [
        {
            "name": benchmark.name,
            "description": benchmark.description,
            "caveat": benchmark.caveat,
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
        "bridges": ["gymnasium:[MODULE:]ID", "vla_eval:MODULE:CLASS"],
    }
    return Result(data, tables.show_listing)


def doctor(arguments: Namespace) -> Result:
    from probes.workflows.config import DoctorConfig
    from probes.workflows.doctor import examine_all, examine_one

    given = [f"benchmark.python={arguments.python}"] if arguments.python else []
    given += arguments.overrides
    if arguments.benchmark is not None:
        settings = [f"benchmark={arguments.benchmark}", *given]
        found = examine_one(probes.load_config(DoctorConfig, settings))
    elif given:
        raise InputError("--python and settings are for one benchmark. Give --benchmark NAME too.")
    else:
        found = examine_all()
    return Result(found, tables.show_checks, succeeded=found.healthy)


def _summarized(job: Callable[[Any], Any], config: Any) -> Result:
    """A job that faults have cut short still shows how far it got."""
    try:
        return Result(job(config), tables.show_summary)
    except MachineryError as error:
        with contextlib.suppress(InputError):
            return Result(summarize(config.output), tables.show_summary, error=error)
        raise
