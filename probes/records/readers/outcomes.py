"""Splits a sheet into outcome tables, one for each policy and condition in it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from probes.envs import InputError
from probes.records import values
from probes.records.groups import robustness_notes
from probes.records.readers.columns import (
    CHAIN_LENGTH,
    NO_COLUMN,
    ReadOptions,
    Roles,
    find_roles,
    find_wide_roles,
    setting_of,
)
from probes.records.readers.identities import (
    name_episodes,
    read_seeds,
    read_tasks,
    read_training_seeds,
)
from probes.records.readers.rates import are_percentages, expand_rates
from probes.records.readers.sheet import Sheet, simplified
from probes.records.statuses import (
    CUT_SHORT,
    CUT_SHORT_COLUMN,
    EXTENDED,
    EXTENDED_COLUMN,
    OK,
    PARTIAL_COLUMN,
    PENDING,
)
from probes.records.table import LAYOUT_KINDS, Table, combine, encode
from probes.records.values import COST_COLUMN, MAX_TOP_SCORE
from probes.stats.arrays import Integers

MAX_GROUPS = 1000
_MAX_LISTED = 10
ASSUMED_LAYOUTS = (
    "episodes with the same number are assumed to repeat one layout; if each has its own start, "
    "give --layout-column none"
)
_PARTIAL = "it is marked as lacking some of its run's episodes"
_SEEDS = "it holds several training seeds, and an interval does not cover the variance between them"


def read_outcomes(sheet: Sheet, options: ReadOptions) -> list[Table]:
    if not len(sheet):
        raise InputError(f"{sheet.path} holds no episodes. Give a file of results.")
    if not options.wide:
        return _split(sheet, find_roles(sheet, options.columns), options)
    return [
        replace(table, source=f"{table.source} {name}", policy=name)
        for roles in find_wide_roles(sheet, options.columns)
        for name in [values.read_label(roles.columns["score"])]
        for table in _split(sheet, roles, options)
    ]


def _split(sheet: Sheet, roles: Roles, options: ReadOptions) -> list[Table]:
    # With one column, an empty row between others may be an episode that has no score.
    sheet = sheet.trimmed() if len(sheet.names) == 1 else sheet.keep(sheet.filled())
    sheet.refuse_totals()
    conditions = [
        roles.columns[r] for r in ("benchmark", "condition", "split") if r in roles.columns
    ]
    group_by = [*roles.policies, *conditions]
    for name in filter(None, [*group_by, roles.columns.get("suite")]):
        if len(sheet.labels(name)[1]) > 1:  # Merged cells leave all but their first row empty.
            sheet.parse(name, values.read_identifier)
    if roles.trials and roles.has_rates:
        roles = replace(roles, in_percent=are_percentages(sheet, roles.columns["score"]))
    sheet = sheet.where(options.where)
    codes = {name: sheet.labels(name)[0] for name in group_by}
    group, firsts = combine([np.zeros(len(sheet), np.int64), *codes.values()])
    if not 0 < len(firsts) <= MAX_GROUPS:
        raise InputError(
            f"{sheet.path} holds {len(firsts)} combinations of policy and condition, and 1 to "
            f"{MAX_GROUPS} can be read. Check --policy-column and --condition-column."
        )
    varying = [name for name in group_by if codes[name].any()]
    rows = np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1])
    return [_to_table(sheet.keep(part), roles, options, varying) for part in rows]


def _to_table(sheet: Sheet, roles: Roles, options: ReadOptions, varying: Sequence[str]) -> Table:
    def first(name: str | None) -> str | None:
        return values.read_label(sheet[name][0].as_py()) if name else None

    if roles.trials:
        sheet = expand_rates(sheet, roles)
    tasks, task = read_tasks(sheet, roles.columns)
    seed = read_training_seeds(sheet, roles, task, options.takes_seeds)
    repeating = seed if options.takes_seeds or roles.rounds else None
    starts = _starts(sheet, roles, task, is_one_round=repeating is None and not roles.rounds)
    episode, within_round = name_episodes(sheet, roles, task, repeating)
    assumes_layouts = (
        within_round is not None
        and not within_round.null_count
        and not starts.keys() & LAYOUT_KINDS
        and options.columns.get("layout") != NO_COLUMN
    )
    if assumes_layouts:
        starts["layout"] = within_round
    top_score, status = _top_score(sheet, roles, options), _statuses(sheet, roles)
    score = _scores(sheet, roles.columns["score"], top_score, status)
    part = {name: first(name) or "" for name in varying}
    named = [name for name in roles.policies if name in varying] or roles.policies[:1]
    is_partial, is_extended = (
        name in sheet.names and any(sheet.labels(name)[1])
        for name in (PARTIAL_COLUMN, EXTENDED_COLUMN)
    )
    cut_short_by = _cut_short_by(sheet)
    if cut_short_by and PENDING not in status.unique().to_pylist():
        is_partial = True  # Its pending rows were deleted. The rest must not pass for a whole run.
    settings = _settings(sheet)
    notes = [*sheet.notes, *[ASSUMED_LAYOUTS] * assumes_layouts, *[_PARTIAL] * is_partial]
    if stand_ins := settings.get("stand-in assets"):
        notes.append(f"these assets were stand-ins: {stand_ins:.300}")
    if ", " in (protocols := settings.get("protocol", "")):
        notes.append(f"it mixes the protocols {protocols:.300}; choose one with --where")
    notes += [_SEEDS] * (seed is not None and repeating is None)
    notes += [] if options.wide else _notes(sheet, roles, task, score)
    notes = [f"{sheet.path}: {note}." for note in notes] + [EXTENDED] * is_extended
    if cut_short_by:
        notes.append(CUT_SHORT[cut_short_by])
    benchmark = first(roles.columns.get("benchmark"))
    notes += robustness_notes(benchmark, settings.get("protocol"))
    return Table(
        source=" ".join([str(sheet.path), *(f"{name}={value}" for name, value in part.items())]),
        policy=" ".join(filter(None, map(first, named))) or None,
        benchmark=benchmark,
        condition=first(roles.columns.get("condition")),
        top_score=top_score,
        tasks=tasks,
        task=task,
        score=score,
        episode=episode,
        status=status,
        starts=starts,
        settings=settings,
        notes=notes,
        step=values.read_step(first(roles.step) or ""),
        part=part,
        policy_columns=roles.policies,
        seed=seed,
        cost=_costs(sheet),
        extended=is_extended,
        cut_short_by=cut_short_by,
        partial=sheet.partial or is_partial,
        assumes_layouts=assumes_layouts,
    )


def _cut_short_by(sheet: Sheet) -> str | None:
    labels = sheet.labels(CUT_SHORT_COLUMN)[1] if CUT_SHORT_COLUMN in sheet.names else []
    return next((label for label in labels if label in CUT_SHORT), None)


def _starts(sheet: Sheet, roles: Roles, task: Integers, is_one_round: bool) -> dict[str, pa.Array]:
    starts = {}
    if "start_hash" in roles.columns:
        hashes = sheet[roles.columns["start_hash"]]
        starts["start_hash"] = pc.if_else(pc.equal(hashes, ""), None, hashes)
    if "layout" in roles.columns:
        starts["layout"] = sheet.converted(roles.columns["layout"], values.read_label)
    if is_one_round and (seeds := read_seeds(sheet, roles, task)) is not None:
        starts["seed"] = seeds
    return starts


def _top_score(sheet: Sheet, roles: Roles, options: ReadOptions) -> int:
    if options.top_score is not None:
        return options.top_score
    if "top_score" not in roles.columns:
        return CHAIN_LENGTH if roles.counts_a_chain else 1
    name = roles.columns["top_score"]
    codes, tops = sheet.parse(name, lambda text: values.read_score(text, MAX_TOP_SCORE) or 0)
    if (odd := (np.array(tops)[codes] != tops[0]) | (tops[0] == 0)).any():
        sheet.refuse(int(odd.argmax()), f"{name} must be one number above 0. Give --max-score.")
    return tops[0]


def _statuses(sheet: Sheet, roles: Roles) -> pa.Array:
    status = pa.repeat(OK, len(sheet))
    if "status" in roles.columns:
        status = sheet.converted(roles.columns["status"], values.read_status)
    if "error" in roles.columns:
        codes, errors = sheet.parse(roles.columns["error"], values.is_error)
        errored = np.array(errors)[codes] & np.asarray(pc.equal(status, OK))
        status = pc.if_else(errored, "error", status)
    return status


def _scores(sheet: Sheet, name: str, top_score: int, status: pa.Array) -> Integers:
    """An errored episode with no score has earned 0, and stays in the denominator."""
    codes, read = sheet.parse(name, lambda text: values.read_score(text, top_score))
    scores = np.array([-1 if score is None else score for score in read], np.int64)[codes]
    if (empty := (scores < 0) & np.asarray(pc.equal(status, OK))).any():
        sheet.refuse(
            int(empty.argmax()),
            f"{name} is empty. Fill it in, or add a status column that says error or pending.",
        )
    return np.where(np.asarray(pc.equal(status, PENDING)), 0, scores.clip(0))


def _costs(sheet: Sheet) -> pa.Array | None:
    if not sheet.has(COST_COLUMN):
        return None
    codes, costs = sheet.parse(sheet.named(COST_COLUMN), values.read_amount)
    return pa.array(costs, pa.float64()).take(codes)


def _settings(sheet: Sheet) -> dict[str, str]:
    settings = {}
    for name, setting in zip(sheet.names, map(setting_of, sheet.names), strict=True):
        labels = sorted(filter(None, sheet.labels(name)[1])) if setting else []
        if setting and 0 < len(labels) <= _MAX_LISTED:
            settings[setting] = ", ".join(labels)
    return settings


def _notes(sheet: Sheet, roles: Roles, task: Integers, score: Integers) -> Iterator[str]:
    """Name the score column if there was any doubt, and any column that may have been pooled."""
    chosen = roles.columns["score"]
    candidates = [
        name for name in sheet.names if re.search("success|completed|^score$", simplified(name))
    ]
    if candidates != [chosen]:
        yield f"the scores are those of {chosen!r}; --score-column takes another"
    for name in roles.unused:
        codes, texts = encode(sheet.columns[sheet.names.index(name)])
        setting = setting_of(name)  # Seeds and protocols have notes of their own.
        if setting in ("seed", "simulator seed", "protocol") or not 1 < len(texts) <= _MAX_LISTED:
            continue
        words = all(text and not values.read_number(text) for text in texts.to_pylist())
        follows_task, follows_score = (
            len(combine([other, codes])[1]) == len(np.unique(other)) for other in (task, score)
        )
        if not follows_task and (setting or (words and not follows_score)):
            yield f"rows with {len(texts)} values of {name!r} are pooled; --where chooses one"
