"""The `judge` commands. Each imports its own work, so that scoring waits for no decoder."""

from argparse import Namespace
from typing import TYPE_CHECKING

from probes.cli import judge_tables
from probes.cli.result import Result
from probes.judges.overrides import read_overrides
from probes.system.errors import MachineryError

if TYPE_CHECKING:
    from probes.judges.base import Model


def build(arguments: Namespace) -> Result:
    from probes.workflows.judge_sets import Recipe, build_set

    recipe = Recipe(
        arguments.seed,
        arguments.episodes,
        arguments.negatives and list(dict.fromkeys(arguments.negatives)),
        arguments.all,
        arguments.natural_length,
        arguments.camera,
    )
    overrides = read_overrides(arguments.overrides)
    built = build_set(arguments.sources, arguments.output, recipe, overrides, arguments.root)
    return Result(built.summarize(), judge_tables.show_set)


def run(arguments: Namespace) -> Result:
    from probes.judges.sets import read_set
    from probes.workflows.judge import JudgeOptions, judge_set

    options = JudgeOptions(
        arguments.name or arguments.model,
        list(dict.fromkeys(arguments.approach)),
        1 if arguments.local else arguments.concurrency,
        arguments.max_cost,
        arguments.prices,
        arguments.estimate,
    )
    found = judge_set(read_set(arguments.set), _model(arguments), options)
    pending = sum(judge["pending"] for judge in found["judges"])
    error = MachineryError(f"{found['stopped_by'] or 'Calls failed.'} {pending} items are pending.")
    failed = pending and not arguments.estimate
    return Result(found, judge_tables.show_judging, error=error if failed else None)


def score(arguments: Namespace) -> Result:
    from probes.judges.prices import read_prices
    from probes.judges.scoring import score_judges
    from probes.judges.verdicts import read_panel

    panel = read_panel(arguments.path, read_overrides(arguments.overrides))
    prices = panel.prices | (read_prices(arguments.prices) if arguments.prices else {})
    found = score_judges(panel, prices, arguments.compare)
    if arguments.plot:
        from probes.report.figures import plot_judges

        plot_judges(arguments.plot, found)
    return Result(found, judge_tables.show_scores)


def rate(arguments: Namespace) -> Result:
    from probes.judges.rates import correct_rates
    from probes.judges.verdicts import read_panel

    panel = read_panel(arguments.path, read_overrides(arguments.labels))
    return Result(correct_rates(panel, arguments.sample, arguments.seed), judge_tables.show_rates)


def _model(arguments: Namespace) -> "Model":
    from probes.judges.hosted import HostedModel
    from probes.judges.local import LocalModel

    if arguments.local:
        return LocalModel(arguments.model, arguments.device, arguments.max_tokens)
    return HostedModel(arguments.model, arguments.api_base, arguments.max_tokens, arguments.timeout)
