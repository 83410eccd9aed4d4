"""A verdict on every claim in a table of published scores."""

import contextlib
import itertools
import re
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, get_args

from probes.analysis.cutoffs import Design, Verdict, verdict, verdict_for_all_totals
from probes.analysis.printed import Printed, Unit, read_printed
from probes.analysis.seed_claims import ClaimedSeeds, claim_over_seeds
from probes.envs import InputError
from probes.records.readers.files import read_sheet
from probes.records.readers.sheet import Sheet, simplified
from probes.records.values import is_nothing

MAX_CLAIMS = 100_000

_NAME_COLUMNS = ("method", "model", "policy", "name", "paper", "title")
_TRACK_COLUMNS = ("benchmark", "suite", "tasksuite", "track", "condition", "split")
_DATES = ("%Y-%m-%d", "%Y-%m", "%Y", "%Y%m%d", "%m-%Y", "%d-%b-%Y", "%b-%d-%Y", "%b-%Y", "%d-%b-%y")
# These read the same digits in different ways, so a whole column must fit one of them.
_AMBIGUOUS_DATES = ("%d-%m-%Y", "%m-%d-%Y", "%d-%m-%y", "%m-%d-%y")


@dataclass(frozen=True)
class JudgedRow:
    """`verdict` is None without a score and a baseline. It is over seeds with a `p_seeds`.

    `warnings` say why the verdict is not certain.
    """

    row: int
    name: str | None
    score: float | None
    baseline: float | None
    verdict: Verdict | None
    can_arise: bool | None
    p_seeds: float | None
    untested_spread: bool
    warnings: list[str]


@dataclass(frozen=True)
class Leaderboard(Design):
    counts: dict[str, int]
    missing: int
    cannot_arise: int
    untested_spreads: int
    rows: list[JudgedRow]


def leaderboard(
    path: Path,
    design: Design,
    score_column: str,
    baseline_column: str | None = None,
    date_column: str | None = None,
    unit: Unit | None = None,
    page: str | None = None,
    where: Sequence[str] = (),
    seeds: ClaimedSeeds | None = None,
) -> Leaderboard:
    """With no baseline column, each row is compared with the best one before it."""
    if baseline_column and date_column:
        raise InputError("--date-column orders the rows to find baselines. Give one of the two.")
    wanted = {simplified(name) for name in (score_column, baseline_column, date_column) if name}
    sheet = read_sheet(path, lambda cells: len(wanted & set(map(simplified, cells))), page)
    score_column = sheet.named(score_column)
    # Spreadsheets add empty rows at the end. Any other empty row is a claim with no scores.
    sheet = sheet.trimmed()
    sheet.refuse_totals()
    sheet = sheet.where(where)
    _require_one_track(sheet)
    if len(sheet) > MAX_CLAIMS:
        raise InputError(f"{path} is over the limit of {MAX_CLAIMS:,} claims. Split it.")
    names = _names(sheet)
    scores = _scores(sheet, score_column, design, unit)
    if baseline_column:
        baselines = _scores(sheet, sheet.named(baseline_column), design, unit)
    else:
        times = (
            _dates(sheet, sheet.named(date_column), scores) if date_column else range(len(sheet))
        )
        baselines = _best_before(scores, times)
    if seeds and not any(printed and printed.spread for printed in scores):
        raise InputError(
            f"No score in {path} has a ±. Write them as MEAN±SD, or leave out --seeds."
        )
    claims = zip(sheet.numbers, names, scores, baselines, strict=True)
    rows = [_judge(int(number), name, new, old, design, seeds) for number, name, new, old in claims]
    counts = Counter(row.verdict for row in rows)
    return Leaderboard(
        **vars(design),
        counts={name: counts[name] for name in get_args(Verdict)},
        missing=counts[None],
        cannot_arise=sum(row.can_arise is False for row in rows),
        untested_spreads=sum(row.untested_spread for row in rows),
        rows=rows,
    )


def _judge(
    number: int,
    name: str | None,
    score: Printed | None,
    baseline: Printed | None,
    design: Design,
    seeds: ClaimedSeeds | None,
) -> JudgedRow:
    outcome, p_seeds, has_spread, warnings = None, None, False, []
    if score and baseline:
        has_spread = bool(score.spread or baseline.spread)
        if seeds and score.spread and baseline.spread:
            shape = design.shape
            tested = claim_over_seeds(
                baseline, score, seeds, design.alpha, shape.top_score, shape, design.paired
            )
            outcome, p_seeds, warnings = tested.verdict, tested.p_seeds, tested.warnings
        else:
            outcome = verdict(design, baseline, score)
            if outcome != verdict_for_all_totals(design, baseline, score, exact=False):
                warnings = [
                    "The scores are rounded, and other totals that print so get another verdict."
                ]
    return JudgedRow(
        row=number,
        name=name,
        score=float(score.mean) if score else None,
        baseline=float(baseline.mean) if baseline else None,
        verdict=outcome,
        can_arise=bool(score.spread or score.can_arise(design.shape)) if score else None,
        p_seeds=p_seeds,
        untested_spread=has_spread and p_seeds is None,
        warnings=warnings,
    )


def _require_one_track(sheet: Sheet) -> None:
    for name in (name for name in sheet.names if simplified(name) in _TRACK_COLUMNS):
        if len(tracks := list(filter(None, sheet.labels(name)[1]))) > 1:
            raise InputError(
                f"{sheet.path} holds {len(tracks)} values of {name}, whose scores cannot be "
                f"compared. Choose one, as in --where {shlex.quote(f'{name}={tracks[0]}')}."
            )


def _names(sheet: Sheet) -> list[str | None]:
    columns = [i for i, name in enumerate(sheet.names) if simplified(name) in _NAME_COLUMNS]
    return list(sheet.columns[columns[0]].to_pylist()) if columns else [None] * len(sheet)


def _scores(sheet: Sheet, name: str, design: Design, unit: Unit | None) -> list[Printed | None]:
    top = design.shape.top_score
    codes, scores = sheet.parse(
        name,
        lambda text: (
            None if is_nothing(text) else read_printed(text, top, unit, design.shape.episodes)
        ),
    )
    return [scores[code] for code in codes]


def _best_before(scores: Sequence[Printed | None], times: Sequence[Any]) -> list[Printed | None]:
    """Rows with the same date are never each other's baseline."""
    baselines: list[Printed | None] = [None] * len(scores)
    scored = sorted(((times[row], row, score) for row, score in enumerate(scores) if score))
    best = None
    for _, together in itertools.groupby(scored, key=lambda entry: entry[0]):
        earlier = best
        for _, row, score in together:
            baselines[row] = earlier
            best = score if best is None or score.mean > best.mean else best
    return baselines


def _dates(sheet: Sheet, name: str, scores: Sequence[Printed | None]) -> list[datetime]:
    """A year or a month stands for its first day."""
    cells = [
        cell if score else "2000"
        for cell, score in zip(sheet[name].to_pylist(), scores, strict=True)
    ]
    readings = [[_date(cell, ambiguous) for cell in cells] for ambiguous in _AMBIGUOUS_DATES]
    fewest = min(readings, key=lambda dates: dates.count(None))
    if None in fewest:
        row = fewest.index(None)
        sheet.refuse(row, f"{name} is {cells[row]!r:.40}. Write a date such as 2025-03-14.")
    for dates in readings:
        if None not in dates and dates != fewest:
            row = next(row for row, date in enumerate(dates) if date != fewest[row])
            sheet.refuse(
                row,
                f"{name} is {cells[row]}, whose day and month could be either way round. "
                "Write dates as 2025-03-14.",
            )
    return [date for date in fewest if date]


def _date(cell: str, ambiguous: str) -> datetime | None:
    """The time of day is dropped, and a month's name is cut to three letters."""
    day = re.sub(r"[T ]\d{1,2}:\d\d.*", "", cell)
    text = "-".join(re.findall(r"\d+|(?<![a-z])[a-z]{3}", day.casefold()))
    for pattern in (*_DATES, ambiguous):
        with contextlib.suppress(ValueError):
            if (date := datetime.strptime(text, pattern)).year in range(1990, 2100):
                return date
    return None
