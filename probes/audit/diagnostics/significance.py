"""Statistical significance: do the episodes, or two published scores, establish a gain?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

import numpy as np

from probes.analysis import published
from probes.analysis.claims import Claim, Design, claim, make_design
from probes.analysis.comparison import Comparison, compare
from probes.analysis.matching import Matched
from probes.analysis.printed import Printed, format_score, read_printed
from probes.analysis.shapes import find_shape
from probes.audit.diagnostic import Check, Diagnostic, unfinished
from probes.audit.evidence import Evidence
from probes.audit.plan import Planner, final_checkpoint_only
from probes.envs import InputError
from probes.records.audit import Criteria
from probes.records.results import Results
from probes.records.table import notes_of
from probes.report.comparisons import comparison_table, describe_differences, describe_gain
from probes.report.cutoffs import plot_gain
from probes.report.document import Part, Plot
from probes.stats.cutoffs import Shape
from probes.workflows.config import EvalConfig


@dataclass(frozen=True)
class ClaimedGain:
    """A gain over a published score, whose episodes are unknown."""

    name: str
    claim: Claim
    caveats: Sequence[str] = ()


@dataclass(frozen=True)
class MeasuredGain:
    """`design` is None unless both policies played the same number of trials of every task."""

    name: str
    candidate: str
    baseline: str
    comparison: Comparison
    design: Design | None
    notes: list[str]


Gain = ClaimedGain | MeasuredGain | Check  # A check says why a gain could not be tested.


class Significance(Diagnostic[list[Gain]]):
    title = "Statistical significance"
    rule = "Flagged if the gain is not shown to be significant, one-sided at alpha = {alpha:g}."
    shows = "A flag shows that the episodes do not establish the gain."
    does_not_show = (
        "It does not show that there is none. No test here covers the variance between training "
        "seeds."
    )
    needs = "There is no claim to test: that takes a baseline's score or its episodes."
    outputs = ("comparisons", "significance")

    def plan(self, planner: Planner) -> None:
        """Typed scores are read now, so that a bad one is refused before hours of work."""
        config = planner.config
        if config.claim.score is not None:
            _published_claim(planner.protocol.benchmark, config.criteria)
        elif config.claim.baseline is not None and planner.add_subject():
            plan = planner.job(EvalConfig, "subject", planner.subject).plan()
            shape = Shape(len(plan.tasks), plan.episodes_per_task, plan.protocol.top_score)
            _read_claimed(config.claim.baseline, shape)
        if config.baseline:
            planner.add_subject()
        if config.baseline or config.claim.baseline:
            return
        if planner.has_policy:
            planner.skip(
                "No gain was claimed. Give baseline=PATH for episodes, or claim.baseline=SCORE."
            )
        elif planner.add_subject():
            model = config.probe.model.model_copy(update={"image": False})
            blind = final_checkpoint_only(planner.probe_recipe()).model_copy(
                update={"model": model}
            )
            planner.add_training("blind", "Train the probe with no image", blind, deferred=False)

    def measure(self, evidence: Evidence) -> list[Gain]:
        criteria, candidates = evidence.criteria, evidence.audited
        gains: list[Gain] = []
        if criteria.claim_score is not None:
            gains.append(_published_claim(evidence.benchmark, criteria))
        elif (typed := criteria.claim_baseline) is not None:
            gains += [_over_published(typed, results, criteria.alpha) for results in candidates]
        if baseline := evidence.baseline:
            gains += [
                _over_episodes(baseline, results, criteria.alpha, results.name, baseline.name)
                for results in candidates
            ]
        if criteria.claim_baseline is None and baseline is None:
            gains += [
                _over_episodes(*pair, criteria.alpha, "The probe", "its control with no image")
                for pair in _blind_controls(evidence)
            ]
        return gains

    def conclude(self, result: list[Gain]) -> Iterator[Check]:
        for gain in result:
            if isinstance(gain, ClaimedGain):
                sentences = [gain.claim.sentence, *gain.claim.warnings, *gain.caveats]
                yield Check(" ".join(sentences), gain.claim.verdict != "significant")
            elif isinstance(gain, MeasuredGain):
                text = describe_gain(gain.comparison, gain.candidate, gain.baseline)
                sentences = [text, *gain.notes, *describe_differences(gain.comparison)]
                yield Check(" ".join(sentences), not gain.comparison.significant_exact)
            else:
                yield gain

    def present(self, result: list[Gain]) -> Iterator[Part]:
        for gain in result:
            if isinstance(gain, ClaimedGain):
                baseline = gain.claim.baseline
                yield _plot(gain.name, gain.claim, baseline, gain.claim.score - baseline)
            elif isinstance(gain, MeasuredGain):
                compared = gain.comparison
                yield comparison_table(compared, gain.name)
                if gain.design:
                    yield _plot(
                        gain.name, gain.design, compared.baseline.score, compared.difference
                    )


def _plot(name: str, design: Design, baseline: float, gain: float) -> Plot:
    caption = f"{name}, among the gains that two scores alone can and cannot prove."
    return Plot("significance", caption, partial(plot_gain, design, baseline, gain))


def _blind_controls(evidence: Evidence) -> list[tuple[Results, Results]]:
    """Each blind control, with the probe that differs from it only in seeing the image."""
    blinds, probes = (
        [training for seeds in evidence.trained_as(role) for training in seeds.finished]
        for role in ("blind", "probe")
    )
    return [
        (blind.final, probe.final)
        for blind in blinds
        for probe in probes
        if blind.model | {"image": True} == probe.model
        and (blind.demos, blind.final.table.step) == (probe.demos, probe.final.table.step)
        and len({each.recipe.get("seed") for each in (blind, probe) if each.recipe}) <= 1
    ]


def _published_claim(benchmark: str | None, criteria: Criteria) -> ClaimedGain:
    if benchmark is None:
        raise InputError("A claim needs its benchmark's shape. Give --benchmark NAME.")
    shape = find_shape(benchmark, None, None, None)
    old, new = (
        _read_claimed(str(s), shape) for s in (criteria.claim_baseline, criteria.claim_score)
    )
    design = make_design(benchmark, shape, criteria.alpha, paired=True)
    return ClaimedGain("The claim", claim(design, old, new))


def _over_published(baseline: str, results: Results, alpha: float) -> Gain:
    if not results.is_complete:
        return unfinished(results.name)
    table, shape = results.table, _shape_of(results)
    if shape is None:
        text = f"{results.name} does not have the same number of trials, two or more, of each task."
        return Check(text, None)
    mean = Fraction(int(table.score.sum()), shape.episodes)
    text = f"{results.name}'s {format_score(float(mean), table.top_score)}"
    design = make_design(table.benchmark, shape, alpha, paired=True)
    claimed = claim(design, _read_claimed(baseline, shape), Printed(text, mean, Fraction(0)))
    changed = published.departures(results.run.record.overrides if results.run else {})
    caveats = [f"This assumes that the baseline had this run's {name} too." for name in changed]
    return ClaimedGain(results.name, claimed, caveats)


def _over_episodes(old: Results, new: Results, alpha: float, candidate: str, baseline: str) -> Gain:
    """`candidate` and `baseline` are what the conclusion calls `new` and `old`."""
    for results in (old, new):
        if not results.is_complete:
            return unfinished(results.name)
    tables = [old.table, new.table]
    if len({table.benchmark for table in tables} - {None}) > 1:
        text = f"{old.name} is on {old.table.benchmark}, but {new.name} on {new.table.benchmark}."
        return Check(text, None)
    paired, notes = True, []
    try:
        Matched(tables, paired, "So they are taken as independent samples.")
    except InputError as unpaired:
        paired, notes = False, [str(unpaired)]
    try:
        compared = compare(old.table, new.table, paired, alpha)
    except InputError as error:
        return Check(f"{new.name} cannot be compared with {old.name}. {error}", None)
    notes += [note for note in compared.notes if note not in notes_of(tables)]
    uses_all = compared.baseline.episodes == compared.candidate.episodes == len(new.table.task)
    shape = _shape_of(new) if uses_all else None
    design = make_design(new.table.benchmark, shape, alpha, paired) if shape else None
    return MeasuredGain(f"{new.name} over {old.name}", candidate, baseline, compared, design, notes)


def _read_claimed(text: str, shape: Shape) -> Printed:
    try:
        return read_printed(text, shape.top_score, None, shape.episodes)
    except ValueError as error:
        raise InputError(f"A score of the claim {error}") from error


def _shape_of(results: Results) -> Shape | None:
    trials = np.bincount(results.table.task)
    if trials.min() < 2 or trials.min() < trials.max():
        return None
    return Shape(len(trials), int(trials[0]), results.table.top_score)


DIAGNOSTIC = Significance()
