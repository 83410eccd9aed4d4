"""The commands that take published scores. What only some need is imported by those alone."""

from argparse import Namespace
from fractions import Fraction

from probes.analysis import claims
from probes.analysis.printed import Printed, Unit, read_printed
from probes.analysis.shapes import find_shape
from probes.cli import findings
from probes.cli.result import Result
from probes.envs import InputError


def cutoff(arguments: Namespace) -> Result:
    design, written = _design(arguments), [p for p in (arguments.table, arguments.plot) if p]
    if arguments.baseline is None and not written:
        raise InputError("Give --baseline X, or --table FILE or --plot FILE for all baselines.")
    found = design.describe()
    if arguments.baseline is not None:
        shape = design.shape
        (baseline,) = _typed(arguments, shape.top_score, "baseline", episodes=shape.episodes)
        found = claims.cutoff(design, baseline)
    rows = claims.all_cutoffs(design) if written else []
    if arguments.table:
        from probes.records.export import write_csv

        write_csv(arguments.table, list(rows[0]), (row.values() for row in rows))
    if arguments.plot:
        from probes.report.figures import plot_cutoffs

        plot_cutoffs(arguments.plot, design.describe(), rows)
    return Result({**found, "written": [str(path) for path in written]}, findings.show_cutoff)


def claim(arguments: Namespace) -> Result:
    design = _design(arguments)
    shape = design.shape
    scores = _typed(arguments, shape.top_score, "baseline", "score", episodes=shape.episodes)
    return Result(claims.claim(design, *scores), findings.show_claim)


def leaderboard(arguments: Namespace) -> Result:
    from probes.analysis import leaderboard as leaderboards

    columns = (arguments.score_column, arguments.baseline_column, arguments.date_column)
    found = leaderboards.leaderboard(
        arguments.path,
        _design(arguments),
        *columns,
        unit=arguments.unit,
        page=arguments.sheet,
        where=arguments.where,
    )
    return Result(found, findings.show_leaderboard)


def power(arguments: Namespace) -> Result:
    from probes.analysis.planning import plan_episodes

    tasks = arguments.tasks or (None if arguments.benchmark else 1)
    shape = find_shape(arguments.benchmark, tasks, 2, arguments.max_score)
    other = "score" if arguments.gap is None else "gap"
    baseline, second = _typed(arguments, shape.top_score, "baseline", other)
    disagreement: Fraction | None = None
    if arguments.disagreement is not None:
        disagreement = _typed(arguments, 1, "disagreement")[0].mean
    found = plan_episodes(
        baseline.mean,
        second.mean + (baseline.mean if other == "gap" else 0),
        tasks=shape.tasks,
        top_score=shape.top_score,
        alpha=arguments.alpha,
        wanted=arguments.power,
        disagreement=disagreement,
        deviation=arguments.sd,
    )
    return Result(found, findings.show_power)


def _design(arguments: Namespace) -> claims.Design:
    shape = find_shape(arguments.benchmark, arguments.tasks, arguments.trials, arguments.max_score)
    return claims.Design(arguments.benchmark, shape, arguments.alpha, not arguments.unpaired)


def _typed(
    arguments: Namespace, top_score: int, *flags: str, episodes: int | None = None
) -> list[Printed]:
    """The scores after these flags. A small gap is usual, so one of 0.5 is taken as points."""
    scores: list[Printed] = []
    for flag in flags:
        unit: Unit | None = arguments.unit or ("percent" if flag == "gap" else None)
        try:
            scores.append(read_printed(vars(arguments)[flag], top_score, unit, episodes))
        except ValueError as error:
            raise InputError(f"--{flag} {error}") from error
    return scores
