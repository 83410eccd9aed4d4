"""A gain over a published score, whose episodes are unknown."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from probes.analysis import published
from probes.analysis.claims import Claim, claim, episodes_to_be_certain
from probes.analysis.conclusions import Conclusion
from probes.analysis.cutoffs import Verdict, exact_cutoffs, make_design
from probes.analysis.formatting import format_gap, format_score
from probes.analysis.printed import Printed, read_printed
from probes.analysis.seed_claims import ClaimedSeeds, SeedsClaim, claim_over_seeds
from probes.analysis.shapes import find_shape, shape_of
from probes.audit.diagnostic import Check, unfinished
from probes.audit.evidence import Evidence
from probes.audit.marks import find_mark, read_reference
from probes.envs import InputError
from probes.records.audit import Criteria
from probes.records.groups import known_benchmark
from probes.records.results import Results
from probes.report.comparisons import GAIN_MEANINGS, gain_headline
from probes.report.conclusions import describe_doubt
from probes.stats.arrays import Integers
from probes.stats.cutoffs import Shape
from probes.stats.margins import Need
from probes.system.text import listed

_CONCLUSIONS: dict[Verdict, Conclusion] = {
    "no_improvement": "flagged",
    "not_significant": "flagged",
    "indeterminate": "inconclusive",
    "significant": "cleared",
}


@dataclass(frozen=True)
class ClaimedGain:
    name: str
    claim: Claim
    assumed: Sequence[str] = ()  # The settings in which the run departs from the usual protocol.


def check_claim(gain: ClaimedGain) -> Check:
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
    headline = gain_headline(claimed.baseline, claimed.score, claimed.top_score, conclusion)
    if gain.assumed:
        assumption = f"the baseline had this run's {listed(gain.assumed)} too"
        sentences.append(f"This assumes that {assumption}.")
        headline = f"{headline.removesuffix('.')}, if {assumption}."
    return Check(" ".join(sentences), conclusion, need, headline)


def check_seeds_claim(claimed: SeedsClaim) -> Check:
    conclusion = _CONCLUSIONS[claimed.exact_verdict]
    meaning = GAIN_MEANINGS[conclusion]
    headline = f"Over {claimed.seeds} training seeds, the claimed gain {meaning}."
    return Check(" ".join([claimed.sentence, *claimed.warnings]), conclusion, headline=headline)


def describe_resolution(evidence: Evidence) -> str:
    """The smallest gain over the reference that two scores on the whole benchmark can prove."""
    known = known_benchmark(evidence.benchmark)
    if not known or known.protocol.episodes < 2:
        return ""
    shape = find_shape(evidence.benchmark, None, None, None)
    marks = filter(None, (find_mark(evidence, results) for results in evidence.all_results))
    if evidence.criteria.reference is not None:
        reference, source = read_reference(evidence.criteria.reference, shape.top_score), "as given"
    elif mark := next(marks, None):
        reference, source = mark.reference, mark.source
    elif known.name in published.HIGHEST:
        reference, source = published.HIGHEST[known.name], published.HIGHEST_SOURCE
    else:
        return ""
    design = make_design(evidence.benchmark, shape, evidence.criteria.alpha, paired=True)
    total = round(reference * shape.episodes)
    count = exact_cutoffs(design, total, total)[1]
    over = f"over a reference of {format_score(reference, shape.top_score)}, {source},"
    finding = f"no gain {over} is certain to be significant"
    if count:
        gap = format_gap(count / shape.episodes, shape.top_score)
        finding = f"a gain {over} is certain to be significant from {gap}"
    return f" On the whole benchmark's {shape.episodes:,} episodes, {finding}."


def published_claim(benchmark: str | None, criteria: Criteria) -> ClaimedGain | SeedsClaim:
    if benchmark is None:
        raise InputError("A claim needs its benchmark's shape. Give --benchmark NAME.")
    shape = find_shape(benchmark, None, None, None)
    old, new = (
        read_claimed(str(s), shape) for s in (criteria.claim_baseline, criteria.claim_score)
    )
    if criteria.claim_seeds:
        seeds = ClaimedSeeds(criteria.claim_seeds)
        return claim_over_seeds(old, new, seeds, criteria.alpha, shape.top_score, shape)
    design = make_design(benchmark, shape, criteria.alpha, paired=True)
    return ClaimedGain("The claim", claim(design, old, new))


def over_published(baseline: str, results: Results, alpha: float) -> ClaimedGain | Check:
    if not results.is_complete:
        return unfinished(results.name)
    table, shape = results.table, shape_of(results.table)
    known = known_benchmark(table.benchmark)
    if shape is None and known and known.unequal_starts("official") and len(table.task) > 1:
        shape = Shape(1, len(table.task), table.top_score)  # As `claim` takes this benchmark.
    if shape is None:
        text = f"{results.name} does not have the same number of trials, two or more, of each task."
        return Check(text, "not_tested")
    design = make_design(table.benchmark, shape, alpha, paired=True)

    def claim_with(scores: Integers) -> Claim:
        mean = Fraction(int(scores.sum()), shape.episodes)
        text = f"{results.name}'s {format_score(float(mean), table.top_score)}"
        return claim(design, read_claimed(baseline, shape), Printed(text, mean, Fraction(0)))

    claimed = claim_with(table.score)
    changed = published.incomparable_settings(table.benchmark, results.overrides)
    extremes = (np.where(table.errored, score, table.score) for score in (0, table.top_score))
    if len({_CONCLUSIONS[claim_with(scores).exact_verdict] for scores in extremes}) > 1:
        doubt = describe_doubt(int(table.errored.sum()), 0, None)
        return Check(f"{claimed.sentence}{doubt}", "inconclusive")
    if table.repeats_layouts and claimed.exact_verdict == "significant":
        doubt = "But its episodes repeat their layouts, which two totals cannot allow for."
        return Check(f"{claimed.sentence} {doubt}", "inconclusive")
    return ClaimedGain(results.name, claimed, changed)


def read_claimed(text: str, shape: Shape) -> Printed:
    try:
        return read_printed(text, shape.top_score, None, shape.episodes)
    except ValueError as error:
        raise InputError(f"A score of the claim {error}") from error
