"""The scores of a run or of a training's checkpoints, in sentences and tables."""

from collections.abc import Iterator, Sequence
from statistics import harmonic_mean

from probes.analysis.formatting import format_gap, format_score, format_scored
from probes.records.departures import protocol_notes
from probes.records.effort import Effort
from probes.records.run import Sequential
from probes.records.statuses import OK
from probes.records.summary import RunSummary
from probes.records.sweep_summary import Summary, SweepSummary
from probes.report.document import Cell, Listing, Part, as_figure, as_notes, as_range, as_score
from probes.stats.scores import Scored
from probes.system.text import counted

SCORE_HEADINGS = ("Score", "95% interval")

_TIME_PARTS = ("reset", "physics", "rendering", "policy", "waiting")


def summary_parts(summary: Summary) -> list[Part]:
    return list(_sweep(summary) if isinstance(summary, SweepSummary) else _run(summary))


def score_cells(scored: Scored, top_score: int) -> tuple[Cell, Cell]:
    return as_score(scored.score, top_score), as_range(scored.interval, top_score)


def describe_optimism(episodes: str) -> str:
    return (
        f"The best checkpoint was picked on the {episodes} that also score it, so its score and "
        "interval are optimistic."
    )


def describe_cross_fitted(score: float, interval: tuple[float, float], top_score: int) -> str:
    return (
        f"Cross-fitted: {format_scored(score, interval, top_score)}, with each fold of the "
        "episodes scored by the checkpoint that is best on the others."
    )


def _run(run: RunSummary) -> Iterator[Part]:
    top = run.top_score
    yield _title(run)
    rows = [(t.task, f"{t.episodes} of {t.planned}", *score_cells(t, top)) for t in run.tasks]
    yield Listing("tasks", "", ["Task", "Episodes", *SCORE_HEADINGS], rows)
    yield from group_tables(run)
    label = "Score" if run.complete else "Score so far"
    scored = format_scored(run.score, run.interval, top)
    yield f"{label}: {scored} on {counted(run.episodes, 'episode')}"
    if top > 1 and run.score is not None:
        rates = (f"{n}: {format_score(rate or 0, 1)}" for n, rate in enumerate(run.at_least, 1))
        yield f"Episodes that score at least {', '.join(rates)}"
    if run.any_step_score is not None and run.any_step_score != run.score:
        any_step = format_score(run.any_step_score, top)
        yield f"Counting success at any step, which this protocol does not: {any_step}"
    if run.errors:
        kinds = (f"{count} {status}" for status, count in run.statuses.items() if status != OK)
        yield f"Errors, counted in the score: {', '.join(kinds)}"
    if run.effort and run.episodes:
        yield from _effort(run.effort, run.episodes)
    yield from _time([run])
    if run.sequential:
        yield _describe_decision(run.sequential, top)
        yield from run.sequential.notes
    if run.sequential and not run.complete:
        yield (
            f"STOPPED EARLY after {run.episodes} of {counted(run.planned, 'episode')}. For the "
            "protocol's score, evaluate the same checkpoint or policy into this folder, on the "
            "same tasks and episodes."
        )
    elif not run.complete:
        verb = "is" if run.pending == 1 else "are"
        pending = f"{run.pending} of {counted(run.planned, 'episode')} {verb} pending"
        yield f"INCOMPLETE: {pending if run.pending else 'the file lacks some episodes'}."
    yield from _caveats(run)


def group_tables(run: RunSummary, owner: str = "") -> Iterator[Listing]:
    """Suites by conditions, as the robustness benchmarks' papers print them."""
    if not run.groups:
        return
    top, cells = run.top_score, {(group.suite, group.condition): group for group in run.groups}
    suites = list(dict.fromkeys(suite for suite, _ in cells))
    conditions = [condition for suite, condition in cells if suite is None]
    if len(conditions) == 2:  # The total would repeat the one condition.
        conditions = conditions[:1]
    label = f"{owner}: " * bool(owner)
    headings = ["Suite", *(condition or "Total" for condition in conditions)]
    grid = {suite or "All": [cells.get((suite, c)) for c in conditions] for suite in suites}
    rows: list[Sequence[Cell]] = [
        (suite, *(as_score(group.score if group else None, top) for group in groups))
        for suite, groups in grid.items()
    ]
    totals = [cells[None, condition] for condition in conditions]
    rows.append(("95% interval", *(as_range(group.interval, top) for group in totals)))
    rows.append(("Episodes", *(group.episodes for group in totals)))
    yield Listing("groups", f"{label}Scores by suite and condition.", headings, rows)
    if any(group.cost is not None for group in run.groups):
        costs = [
            (suite, *(as_figure(group.cost if group else None) for group in groups))
            for suite, groups in grid.items()
        ]
        yield Listing("costs", f"{label}An episode's mean safety cost.", headings, costs)


def _sweep(sweep: SweepSummary) -> Iterator[Part]:
    if runs := sweep.checkpoints:
        top = runs[0].top_score
        yield _title(runs[0])
        rows = [
            (run.step, f"{run.episodes} of {run.planned}", run.errors, *score_cells(run, top))
            for run in runs
        ]
        yield Listing("checkpoints", "", ["Step", "Episodes", "Errors", *SCORE_HEADINGS], rows)
        if final := sweep.final:
            yield f"Final (step {final.step}): {format_scored(final.score, final.interval, top)}"
            yield from group_tables(runs[-1], "Final")
        had_a_choice = len(runs) > 1 or sweep.searched or not final
        if (best := sweep.best) and had_a_choice:
            yield f"Best (step {best.step}): {format_scored(best.score, best.interval, top)}"
            yield describe_optimism(f"{runs[0].split} episodes")
            if (per_task := sweep.best_per_task) and per_task.score > best.score:
                yield (
                    f"With each task at its own best step: {format_score(per_task.score, top)}. "
                    "That is more optimistic still, and is no estimate of any policy's score."
                )
            if fitted := sweep.cross_fitted:
                yield describe_cross_fitted(fitted.score, fitted.interval, top)
            if not final:
                yield f"No final score: step {sweep.final_step} is not among the checkpoints."
        if sweep.searched:
            planned = runs[-1].planned * (len(runs) + len(sweep.unstarted_steps))
            yield (
                f"The search played {sweep.episodes_played:,} of {counted(planned, 'episode')}. A "
                "checkpoint that could not be the best has no score."
            )
        yield from _time(runs)
        yield from _caveats(runs[-1] if sweep.searched else runs[0])
    if not sweep.complete:
        yield (
            f"INCOMPLETE: {counted(sweep.pending, 'episode is', 'episodes are')} pending, and "
            f"{counted(len(sweep.unstarted_steps), 'checkpoint has', 'checkpoints have')} not been "
            "started."
        )


def _describe_decision(result: Sequential, top_score: int) -> str:
    finding = {
        "better": "Better than",
        "worse": "Worse than",
        "no_loss": f"Loses less than {result.margin or 0:g} points against",
        "undecided": "Undecided against",
    }[result.decision]
    return (
        f"{finding} {result.baseline}, at alpha = {result.alpha:g}, after "
        f"{counted(result.episodes, 'episode')}: {counted(result.wins, 'win')}, "
        f"{counted(result.losses, 'loss', 'losses')}, and a gap of "
        f"{format_gap(result.difference, top_score, '+')}."
    )


def _effort(effort: Effort, episodes: int) -> Iterator[str]:
    def amount(value: float | None) -> str:
        return "unknown" if value is None else f"{round(value, 6):,}"

    yield (
        f"Control steps: {effort.steps:,}. Policy calls: {effort.policy_calls:,}. "
        f"Decisions: {amount(effort.decisions)}."
    )
    for model, usage in (effort.usage or {}).items():
        counters = ", ".join(f"{counter} {amount(value)}" for counter, value in usage.items())
        known = f"known for {effort.usage_episodes} of {counted(episodes, 'episode')}"
        yield f"Usage of {model}, {known}: {counters}"


def _time(runs: Sequence[RunSummary]) -> Iterator[str]:
    times = [run.time for run in runs if run.time]
    if total := sum(time.seconds for time in times):
        shares = (f"{p} {sum(vars(time)[p] for time in times) / total:.0%}" for p in _TIME_PARTS)
        sizes = [time.mean_batch for time in times if time.mean_batch]
        batch = f" Mean batch: {harmonic_mean(sizes):.1f}." if sizes else ""
        yield f"Workers' time, {total:,.1f} s: {', '.join(shares)}.{batch}"


def _title(run: RunSummary) -> str:
    subject = " on ".join(filter(None, (run.method, run.benchmark))) or "Results"
    details = (run.condition and f"{run.condition} starts", run.split and f"{run.split} split")
    return ", ".join([subject, *filter(None, details)])


def _caveats(run: RunSummary) -> Iterator[str]:
    yield from protocol_notes(run.overrides)
    yield from as_notes(run.notes)
