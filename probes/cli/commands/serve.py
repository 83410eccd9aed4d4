"""Serve a checkpoint to other tools, or a benchmark's episodes to an agent."""

from argparse import ArgumentParser, Namespace
from functools import partial

from probes.cli import jobs
from probes.cli.output import Output
from probes.envs import InputError
from probes.workflows.config import ServeBenchmarkConfig, ServeCheckpointConfig

EPILOG = f"""\
{jobs.COMMON_KEYS}\
  checkpoint=FILE or run=DIR      the probe to serve, with:
  policy=NAME         its dialect and conventions: openpi, vla_eval, openpi_libero and so on
  exact=true          actions that do not depend on the other clients
or else:
  benchmark=NAME output=DIR       the episodes to serve, with eval's settings and:
  timeout=SECONDS     that a client may take to answer
and for both:
  host=ADDRESS port=N     127.0.0.1 and 8000; off loopback, set MANIPAUDIT_TOKEN
"""


def add_flags(command: ArgumentParser) -> None:
    jobs.add_settings(command)


def run(arguments: Namespace) -> Output:
    from probes.workflows.serve import serve_benchmark, serve_checkpoint

    def serve(config: ServeCheckpointConfig) -> Output:
        served = serve_checkpoint(config)
        return Output(served, [f"Served {served.decisions} chunks on {served.address}"])

    overrides = arguments.overrides
    if any(word.lstrip("+").startswith(("checkpoint=", "run=")) for word in overrides):
        return jobs.run_job(ServeCheckpointConfig, arguments, serve)
    if not overrides or any(word.startswith("policy") for word in overrides):
        raise InputError("Give checkpoint=FILE with a policy=, or benchmark=NAME with output=DIR.")
    return jobs.run_job(ServeBenchmarkConfig, arguments, partial(jobs.summarized, serve_benchmark))
