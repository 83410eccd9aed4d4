"""Statistical significance: do the episodes, or two published scores, establish a gain?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

import numpy as np

from probes.analysis import published
from probes.analysis.claims import (
    Claim,
    Design,
    Verdict,
    claim,
    episodes_to_be_certain,
    exact_cutoffs,
    make_design,
)
from probes.analysis.comparison import Comparison, compare, line_up_seeds
from probes.analysis.conclusions import Conclusion, conclude
from probes.analysis.matching import Matched
from probes.analysis.printed import Printed, format_gap, format_score, read_printed
from probes.analysis.seed_claims import Seeds, SeedsClaim, claim_over_seeds
from probes.analysis.shapes import find_shape
from probes.audit.diagnostic import Check, Diagnostic, unfinished
from probes.audit.evidence import Evidence
from probes.audit.marks import find_mark, read_reference
from probes.audit.plan import Planner
from probes.envs import InputError
from probes.records.audit import Criteria
from probes.records.groups import known_benchmark
from probes.records.results import Results
from probes.records.table import notes_of
from probes.report.comparisons import comparison_table, describe_differences, describe_gain
from probes.report.conclusions import describe_doubt
from probes.report.cutoffs import plot_gain
from probes.report.document import Part, Plot
from probes.stats.cutoffs import Shape
from probes.stats.margins import Need
from probes.stats.wald import Integers
from probes.workflows.config import EvalConfig

_CONCLUSIONS: dict[Verdict, Conclusion] = {
    "no_improvement": "flagged",
    "not_significant": "flagged",
    "indeterminate": "inconclusive",
    "significant": "cleared",
}
_MEANINGS = {
    "flagged": "is not shown to be more than chance",
    "inconclusive": "may or may not be more than chance",
    "cleared": "is significant",
}
_NO_CLAIM = "There is no claim to test: that takes a baseline's score or its episodes."
_ONE_SEED = (
    "With one training seed on each side, this is about those two policies, not their recipes."
)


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


Gain = ClaimedGain | SeedsClaim | MeasuredGain | Check  # A check says why there is no test.


class Significance(Diagnostic[list[Gain]]):
    title = "Statistical significance"
    question = "Is the claimed gain over a baseline more than chance could give?"
    rule = (
        "Flagged if the gain is not shown. Cleared if it is significant by the exact test, and "
        "over training seeds where there are several, one-sided at alpha = {alpha:g}."
    )
    shows = "A flag is a lack of evidence: the episodes do not establish the gain."
    does_not_show = "It does not show that there is none."
    needs = _NO_CLAIM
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
        elif config.claim.baseline is None:
            planner.skip("Give baseline=PATH for its episodes, or claim.baseline=SCORE.")

    def measure(self, evidence: Evidence) -> list[Gain]:
        criteria, candidates = evidence.criteria, evidence.audited
        gains: list[Gain] = []
        if criteria.claim_score is not None:
            gains.append(_published_claim(evidence.benchmark, criteria))
        elif (typed := criteria.claim_baseline) is not None:
            gains += [_over_published(typed, results, criteria.alpha) for results in candidates]
        if baseline := evidence.baseline:
            gains += [
                _over_episodes(baseline, each, criteria.alpha) for each in _by_recipe(evidence)
            ]
        if criteria.claim_baseline is None and baseline is None:
            gains.append(Check(_NO_CLAIM + _describe_resolution(evidence), "not_tested"))
        return gains

    def conclude(self, result: list[Gain]) -> Iterator[Check]:
        for gain in result:
            if isinstance(gain, ClaimedGain):
                yield _check_claim(gain)
            elif isinstance(gain, SeedsClaim):
                text = " ".join([gain.sentence, *gain.warnings])
                conclusion = _CONCLUSIONS[gain.exact_verdict]
                headline = (
                    f"Over {gain.seeds} training seeds, the claimed gain {_MEANINGS[conclusion]}."
                )
                yield Check(text, conclusion, headline=headline)
            elif isinstance(gain, MeasuredGain):
                yield _check_episodes(gain)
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
                        gain.name,
                        gain.design,
                        compared.baseline.score,
                        compared.difference,
                        [gain.candidate, gain.baseline],
                    )


def _plot(
    name: str, design: Design, baseline: float, gain: float, runs: Sequence[str] = ()
) -> Plot:
    caption = f"{name}, among the gains that two scores alone can and cannot prove."
    return Plot("significance", caption, partial(plot_gain, design, baseline, gain), runs)


def _check_claim(gain: ClaimedGain) -> Check:
    claimed, need = gain.claim, None
    sentences = [
        claimed.sentence.replace("--seeds N", "--seeds N or claim.seeds=N"),
        *claimed.warnings,
    ]
    if claimed.exact_verdict == "indeterminate" and (episodes := episodes_to_be_certain(claimed)):
        need = Need(episodes, to_flag=False)
        sentences.append(
            "The per-episode outcomes would decide. So would the same scores on about "
            f"{episodes:,} episodes."
        )
    conclusion = _CONCLUSIONS[claimed.exact_verdict]
    headline = _headline(claimed.baseline, claimed.score, claimed.top_score, conclusion)
    return Check(" ".join([*sentences, *gain.caveats]), conclusion, need, headline)


def _headline(baseline: float, score: float, top_score: int, conclusion: Conclusion) -> str:
    old, new = (format_score(each, top_score) for each in (baseline, score))
    if score <= baseline and conclusion == "flagged":
        return f"The score of {new} is no gain over the baseline's {old}."
    return f"The change from the baseline's {old} to {new} {_MEANINGS[conclusion]}."


def _check_episodes(gain: MeasuredGain) -> Check:
    compared = gain.comparison
    sentences = [describe_gain(compared, gain.candidate, gain.baseline), *gain.notes]
    sentences += describe_differences(compared) + [_ONE_SEED] * (compared.seeds is None)
    is_flagged = not (compared.significant or compared.undecided)
    conclusion = conclude(is_flagged, compared.significant)
    scores = (compared.baseline.score, compared.candidate.score)
    return Check(
        " ".join(sentences), conclusion, None, _headline(*scores, compared.top_score, conclusion)
    )


def _by_recipe(evidence: Evidence) -> list[Results]:
    """The audited results, in which the seeds of one recipe have become one."""
    candidates = evidence.audited
    for seeds in evidence.seeds:
        finals = [training.final for training in seeds.finished]
        others = [each for each in candidates if not any(each is final for final in finals)]
        if len(candidates) - len(others) > 1:
            candidates = [*others, seeds.stacked_finals()]
    return candidates


def _describe_resolution(evidence: Evidence) -> str:
    """The smallest gain over the reference that two scores on the whole benchmark can prove."""
    known = known_benchmark(evidence.benchmark)
    if not known or known.protocol.episodes < 2:
        return ""
    shape = find_shape(evidence.benchmark, None, None, None)
    marks = (find_mark(evidence, results) for results in evidence.all_results)
    reference = next((mark.reference for mark in marks if mark), None)
    if evidence.criteria.reference is not None:
        reference = read_reference(evidence.criteria.reference, shape.top_score)
    if (reference := reference or published.HIGHEST.get(known.name)) is None:
        return ""
    design = make_design(evidence.benchmark, shape, evidence.criteria.alpha, paired=True)
    total = round(reference * shape.episodes)
    count = exact_cutoffs(design, total, total)[1]
    gap = count and count / shape.episodes
    over = f"over the reference of {format_score(reference, shape.top_score)}"
    finding = f"no gain {over} can be certain"
    if gap:
        finding = f"the smallest gain {over} that is certain is {format_gap(gap, shape.top_score)}"
    return f" At the resolution of its {shape.episodes:,} episodes, {finding}."


def _published_claim(benchmark: str | None, criteria: Criteria) -> ClaimedGain | SeedsClaim:
    if benchmark is None:
        raise InputError("A claim needs its benchmark's shape. Give --benchmark NAME.")
    shape = find_shape(benchmark, None, None, None)
    old, new = (
        _read_claimed(str(s), shape) for s in (criteria.claim_baseline, criteria.claim_score)
    )
    if criteria.claim_seeds:
        seeds = Seeds(criteria.claim_seeds)
        return claim_over_seeds(old, new, seeds, criteria.alpha, shape.top_score, shape)
    design = make_design(benchmark, shape, criteria.alpha, paired=True)
    return ClaimedGain("The claim", claim(design, old, new))


def _over_published(baseline: str, results: Results, alpha: float) -> Gain:
    if not results.is_complete:
        return unfinished(results.name)
    table, shape = results.table, _shape_of(results)
    if shape is None:
        text = f"{results.name} does not have the same number of trials, two or more, of each task."
        return Check(text, "not_tested")
    design = make_design(table.benchmark, shape, alpha, paired=True)

    def claim_with(scores: Integers) -> Claim:
        mean = Fraction(int(scores.sum()), shape.episodes)
        text = f"{results.name}'s {format_score(float(mean), table.top_score)}"
        return claim(design, _read_claimed(baseline, shape), Printed(text, mean, Fraction(0)))

    claimed = claim_with(table.score)
    changed = published.departures(results.run.record.overrides if results.run else {})
    caveats = [f"This assumes that the baseline had this run's {name} too." for name in changed]
    extremes = (np.where(table.errored, score, table.score) for score in (0, table.top_score))
    if len({_CONCLUSIONS[claim_with(scores).exact_verdict] for scores in extremes}) > 1:
        doubt = describe_doubt(int(table.errored.sum()), 0, None)
        return Check(f"{claimed.sentence}{doubt}", "inconclusive")
    if table.repeats_layouts and claimed.exact_verdict == "significant":
        doubt = "But its episodes repeat their layouts, which two totals cannot allow for."
        return Check(f"{claimed.sentence} {doubt}", "inconclusive")
    return ClaimedGain(results.name, claimed, caveats)


def _over_episodes(old: Results, new: Results, alpha: float) -> Gain:
    for results in (old, new):
        if not results.table.done.any():
            return unfinished(results.name)
    tables = [old.table, new.table]
    if len({table.benchmark for table in tables} - {None}) > 1:
        text = f"{old.name} is on {old.table.benchmark}, but {new.name} on {new.table.benchmark}."
        return Check(text, "not_tested")
    paired, notes = True, []
    try:
        Matched(line_up_seeds(*tables), paired, "So they are taken as independent samples.")
    except InputError as unpaired:
        paired, notes = False, [str(unpaired)]
    try:
        compared = compare(old.table, new.table, paired, alpha, in_rounds=True)
    except InputError as error:
        return Check(f"{new.name} cannot be compared with {old.name}. {error}", "not_tested")
    notes += [note for note in compared.notes if note not in notes_of(tables)]
    uses_all = compared.baseline.episodes == compared.candidate.episodes == len(new.table.task)
    uses_all &= compared.seeds is None
    shape = _shape_of(new) if uses_all else None
    design = make_design(new.table.benchmark, shape, alpha, paired) if shape else None
    return MeasuredGain(f"{new.name} over {old.name}", new.name, old.name, compared, design, notes)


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
