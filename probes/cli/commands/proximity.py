"""Measure how near training demos start to the test episodes."""

from argparse import ArgumentParser, Namespace

from probes.analysis.proximity import Proximity
from probes.cli import jobs
from probes.cli.output import Output
from probes.report.document import Listing, as_figure, as_written
from probes.report.proximity import (
    DISTANCE_HEADINGS,
    describe_nearness,
    distance_cells,
    proximity_parts,
)
from probes.workflows.config import ProximityConfig

EPILOG = f"""\
{jobs.COMMON_KEYS}\
  data.path=PATH      the demos; or data=NAME for the scripted ones that train collects
  run=DIR             plot this run's success against the distance
  draws=N             independent starts for each task; by default as many as the demos
  output=DIR          where to write the result and its figure
{jobs.SIMULATOR_KEYS}"""


def add_flags(command: ArgumentParser) -> None:
    jobs.add_settings(command)


def run(arguments: Namespace) -> Output:
    return jobs.run_job(ProximityConfig, arguments, _measure)


def _measure(config: ProximityConfig) -> Output:
    from probes.workflows.proximity import proximity

    result = proximity(config)
    verdict = (
        "Flagged: a score does not show generalisation to other starts, though the policy may be "
        "capable of it."
        if result.nearer
        else "Not tested."
        if result.p is None
        else "Inconclusive: nearness can flag a score, but cannot clear one."
    )
    parts = [
        *(_by_task(result, measure) for measure in result.measures),
        *proximity_parts(result, f"All tasks, {result.condition} starts"),
        describe_nearness(result, "demos", result.alpha),
        verdict,
        *as_written(result.written),
    ]
    return Output(result, parts)


def _by_task(result: Proximity, measure: str) -> Listing:
    tested = result.measures[measure].tested
    means = [vars(task)[measure] for task in result.tasks]
    rows = [
        (
            task.task,
            task.demos,
            task.draws,
            *distance_cells(mean),
            as_figure(mean.p if tested else None),
        )
        for task, mean in zip(result.tasks, means, strict=True)
    ]
    title = f"By {measure} ({result.measures[measure].unit})"
    return Listing("proximity", "", [title, "Demos", "Draws", *DISTANCE_HEADINGS, "p"], rows)
