"""The gains that an audit tests: a published claim, a policy over a baseline, or the probe's."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from probes.analysis import claims, published
from probes.analysis.comparison import Matched, compare
from probes.analysis.printed import Printed, format_gap, format_p, format_score, read_printed
from probes.analysis.shapes import find_shape
from probes.audit.evidence import Check, Evidence
from probes.envs import InputError
from probes.records.audit import Criteria
from probes.records.results import Results
from probes.records.table import notes_of
from probes.stats.cutoffs import Shape


@dataclass(frozen=True)
class Gain:
    """`mark` is the baseline and the gain, among the bands of `design`. `compared` has episodes."""

    name: str
    check: Check
    design: claims.Design | None = None
    mark: tuple[float, float] | None = None
    compared: dict[str, Any] | None = None


def find_gains(evidence: Evidence) -> list[Gain]:
    criteria, subjects, gains = evidence.criteria, _subjects(evidence), []
    if criteria.claim_score is not None:
        gains.append(published_gain(evidence.benchmark, criteria))
    elif criteria.claim_baseline is not None:
        gains += [_over_published(own, criteria) for own in subjects]
    if baseline := evidence.baseline:
        gains += [
            _over_episodes(baseline, own, criteria.alpha, own.name, baseline.name)
            for own in subjects
        ]
    if criteria.claim_baseline is None and baseline is None:
        gains += [
            _over_episodes(blind, probe, criteria.alpha, "The probe", "its control with no image")
            for blind, probe in _controls(evidence)
        ]
    return gains


def published_gain(benchmark: str | None, criteria: Criteria) -> Gain:
    if benchmark is None:
        raise InputError("A claim needs its benchmark's shape. Give --benchmark NAME.")
    assert criteria.claim_baseline is not None
    assert criteria.claim_score is not None
    shape = find_shape(benchmark, None, None, None)
    old, new = (read_claimed(s, shape) for s in (criteria.claim_baseline, criteria.claim_score))
    return _claimed("The claim", claims.Design(benchmark, shape, criteria.alpha, True), old, new)


def read_claimed(text: str, shape: Shape) -> Printed:
    try:
        return read_printed(text, shape.top_score, None, shape.episodes)
    except ValueError as error:
        raise InputError(f"A score of the claim {error}") from error


def _subjects(evidence: Evidence) -> list[Results]:
    """Outside an audit: the policies, or else the probes, or else the expert."""
    official = [own for own in evidence.results if own.is_official]
    probes = [own for group in evidence.trained_as("probe") for own in group.finished]
    if name := evidence.subject:
        finals = [training.final for training in probes if training.name == name]
        return [own for own in official if own.name == name] + finals
    policies = [own for own in official if not own.is_expert]
    return policies or [training.final for training in probes] or official


def _over_published(own: Results, criteria: Criteria) -> Gain:
    table, shape = own.table, _shape_of(own)
    if not own.is_complete or shape is None:
        lack = "lacks two or more trials of each task, as many of each"
        return Gain(
            own.name, Check(f"{own.name} {lack if own.is_complete else 'is unfinished'}.", None)
        )
    assert criteria.claim_baseline is not None
    mean = Fraction(int(table.score.sum()), shape.episodes)
    text = f"{own.name}'s {format_score(float(mean), table.top_score)}"
    design = claims.Design(table.benchmark, shape, criteria.alpha, True)
    baseline = read_claimed(criteria.claim_baseline, shape)
    changed = published.departures(own.run.record.overrides if own.run else {})
    caveats = [f"That takes the baseline to have had this run's {name} too." for name in changed]
    return _claimed(own.name, design, baseline, Printed(text, mean, Fraction(0)), caveats)


def _claimed(
    name: str, design: claims.Design, baseline: Printed, score: Printed, caveats: Sequence[str] = ()
) -> Gain:
    found = claims.claim(design, baseline, score)
    text = " ".join([found["sentence"], *found["warnings"], *caveats])
    check = Check(text, found["verdict"] != "significant")
    return Gain(name, check, design, (found["baseline"], found["score"] - found["baseline"]))


def _over_episodes(old: Results, new: Results, alpha: float, subject: str, other: str) -> Gain:
    name = f"{new.name} over {old.name}"
    if unfinished := [own.name for own in (old, new) if not own.is_complete]:
        return Gain(name, Check(f"{unfinished[0]} is unfinished.", None))
    if len({old.table.benchmark, new.table.benchmark} - {None}) > 1:
        problem = (
            f"{old.name} is of {old.table.benchmark}, and {new.name} of {new.table.benchmark}."
        )
        return Gain(name, Check(problem, None))
    paired, notes = True, []
    try:
        Matched([old.table, new.table], paired, "So they are taken as independent samples.")
    except InputError as unpaired:
        paired, notes = False, [str(unpaired)]
    try:
        found = compare(old.table, new.table, paired, alpha)
    except InputError as error:
        return Gain(name, Check(f"{new.name} cannot be compared with {old.name}. {error}", None))
    top, significant = found["top_score"], found["significant_exact"]
    before, after = (found[side]["score"] for side in ("baseline", "candidate"))
    gap = format_gap(found["difference"], top, "+")
    ends = (format_gap(round(end, 3), top, "+") for end in found["interval"])
    low, high = (end.removesuffix(" points") for end in ends)
    notes += [note for note in found["notes"] if note not in notes_of([old.table, new.table])]
    notes += [f"Their {change['setting']} differs." for change in found["differences"]]
    text = (
        f"{subject} scores {format_score(after, top)} on {found['candidate']['episodes']:,} "
        f"episodes, and {other} {format_score(before, top)}: "
        f"{gap} (95% interval {low} to {high}). That is {'' if significant else 'not '}a "
        f"significant gain, by the exact {'paired' if paired else 'unpaired'} test "
        f"({format_p(found['p_exact'])}; the paper's Wald test gives {format_p(found['p_wald'])})."
    )
    whole = all(
        found[side]["episodes"] == len(new.table.task) for side in ("baseline", "candidate")
    )
    shape = _shape_of(new) if whole else None
    design = claims.Design(new.table.benchmark, shape, alpha, paired) if shape else None
    check = Check(" ".join([text, *notes]), not significant)
    return Gain(name, check, design, (before, found["difference"]), found)


def _controls(evidence: Evidence) -> list[tuple[Results, Results]]:
    """Each blind control, with the probe that differs from it in the image alone."""
    blinds, probes = (
        [training for group in evidence.trained_as(role) for training in group.finished]
        for role in ("blind", "probe")
    )
    return [
        (blind.final, probe.final)
        for blind in blinds
        for probe in probes
        if blind.model | {"image": True} == probe.model
        and (blind.demos, blind.final.table.step) == (probe.demos, probe.final.table.step)
        and len({own.recipe.get("seed") for own in (blind, probe) if own.recipe}) <= 1
    ]


def _shape_of(results: Results) -> Shape | None:
    trials = np.bincount(results.table.task)
    if trials.min() < 2 or trials.min() < trials.max():
        return None
    return Shape(len(trials), int(trials[0]), results.table.top_score)
