"""Turns a row that sums up a task, by its successes and its trials, into a row for each episode."""

from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pyarrow as pa

from probes.records.readers.columns import Roles
from probes.records.readers.identities import read_tasks
from probes.records.readers.sheet import MAX_ROWS, Sheet, require_rows, simplified
from probes.records.values import read_number


def are_percentages(sheet: Sheet, name: str) -> bool:
    """Ask it of the whole file, as one policy's rates may all be 0 or 1 percent."""
    rates = filter(None, map(read_number, sheet[name].unique().to_pylist()))
    says_percent = "%" in name or any(word in simplified(name) for word in ("percent", "pc"))
    return says_percent or any(rate > 1 or has_sign for rate, has_sign in rates)


def expand_rates(sheet: Sheet, roles: Roles) -> Sheet:
    """The episodes get no numbers, so they are never paired."""
    assert roles.trials is not None
    name, task = roles.columns["score"], read_tasks(sheet, roles.columns)[1]
    if len(repeated := np.flatnonzero(task != np.arange(len(task)))):
        sheet.refuse(
            int(repeated[0]), "this task already has a row. Choose one with --where COLUMN=VALUE."
        )
    trials = sheet.values(roles.trials, _read_count)
    require_rows(sheet.path, sum(trials))
    notes = [f"its episodes were counted from {name} and {roles.trials}, and cannot be paired"]
    if roles.has_rates:
        successes, slack = _count_successes(sheet, name, trials, 100 if roles.in_percent else 1)
        if roles.in_percent and not are_percentages(sheet, name):
            notes.append(f"{name} is taken as a percentage here too, as it is one in other rows")
        if slack:
            notes.append(
                f"{name} is taken as exact; if it was rounded, a task's successes may be off by "
                f"{slack}, so give them as counts"
            )
    else:
        successes = sheet.values(name, _read_count)
    for row, (count, most) in enumerate(zip(successes, trials, strict=True)):
        if not 0 <= count <= most or not most:
            sheet.refuse(row, f"{name} gives {count} successes in {most} trials. Correct it.")
    rows = np.repeat(np.arange(len(sheet)), trials)
    scores = np.concatenate([np.arange(n) < k for k, n in zip(successes, trials, strict=True)])
    columns = [
        pa.array(np.where(scores, "1", "0")) if each == name else column.take(rows)
        for each, column in zip(sheet.names, sheet.columns, strict=True)
    ]
    notes = [*sheet.notes, *notes]
    return replace(sheet, columns=columns, numbers=sheet.numbers[rows], notes=notes)


def _count_successes(
    sheet: Sheet, name: str, trials: list[int], scale: int
) -> tuple[list[int], int]:
    """The counts, and how far rounding could have moved one.

    A rate must give a whole count, or else be the rounding of only one.
    """
    rates = sheet.values(name, _read_rate)
    counts, slack = [], 0
    for row, ((rate, _), size) in enumerate(zip(rates, trials, strict=True)):
        exact = Fraction(rate) * size / scale
        rounding = Fraction(10) ** int(rate.as_tuple().exponent) * size / scale / 2
        error = abs(exact - round(exact))
        if error > 1e-9 and not error <= rounding < 1 - error:
            sheet.refuse(
                row,
                f"{name} {rate} does not say how many of {size} trials succeeded. Give a column of "
                "successes in its place, or use `manipaudit claim`.",
            )
        counts.append(round(exact))
        slack = max(slack, int(rounding) if 0 < counts[-1] < size else 0)
    return counts, slack


def _read_rate(text: str) -> tuple[Decimal, bool]:
    if (number := read_number(text)) is None:
        raise ValueError(f"is {text!r:.40}, which is not a number. Correct it.")
    return number


def _read_count(text: str) -> int:
    if not text.removesuffix(".0").isdecimal() or float(text) > MAX_ROWS:
        raise ValueError(f"is {text!r:.40}, which is not a count of episodes. Correct it.")
    return int(float(text))
