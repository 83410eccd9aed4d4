"""Statistical significance: do the episodes, or two published scores, establish a gain?"""

from collections.abc import Iterator, Sequence
from functools import partial

from probes.analysis.cutoffs import Design
from probes.analysis.seed_claims import SeedsClaim
from probes.audit.claimed_gains import (
    ClaimedGain,
    check_claim,
    check_seeds_claim,
    describe_resolution,
    over_published,
    published_claim,
    read_claimed,
)
from probes.audit.diagnostic import Check, Diagnostic
from probes.audit.evidence import Evidence
from probes.audit.measured_gains import (
    MeasuredGain,
    by_recipe,
    check_episodes,
    over_episodes,
    unfinished_seeds,
)
from probes.audit.plan import Planner
from probes.report.comparisons import comparison_table
from probes.report.cutoffs import plot_gain
from probes.report.document import Part, Plot
from probes.stats.cutoffs import Shape
from probes.workflows.config import EvalConfig

_NO_CLAIM = "There is no claim to test: that takes a baseline's score or its episodes."


Gain = ClaimedGain | SeedsClaim | MeasuredGain | Check  # A check says why there is no test.


class Significance(Diagnostic[list[Gain]]):
    title = "Statistical significance"
    question = "Is the claimed gain over a baseline more than chance could give?"
    rule = (
        "Flagged if the gain is not shown. Cleared if it is significant by the exact test, and "
        "over training seeds where there are several, one-sided at alpha = {alpha:g}, unless the "
        "baseline took another test."
    )
    shows = "A flag is a lack of evidence: the episodes do not establish the gain."
    does_not_show = "It does not show that there is none."
    needs = _NO_CLAIM
    outputs = ("comparisons", "significance")

    def plan(self, planner: Planner) -> None:
        """Typed scores are read now, so that a bad one is refused before hours of work."""
        config = planner.config
        if config.claim.score is not None:
            published_claim(planner.protocol.benchmark, config.criteria)
        elif config.claim.baseline is not None and planner.add_subject():
            plan = planner.job(EvalConfig, "subject", planner.subject).plan()
            read_claimed(config.claim.baseline, Shape(1, plan.size, plan.protocol.top_score))
        if config.baseline:
            planner.add_subject()
        elif config.claim.baseline is None:
            planner.skip("Give baseline=PATH for its episodes, or claim.baseline=SCORE.")

    def measure(self, evidence: Evidence) -> list[Gain]:
        criteria, candidates = evidence.criteria, evidence.audited
        gains: list[Gain] = []
        if criteria.claim_score is not None:
            gains.append(published_claim(evidence.benchmark, criteria))
        elif (typed := criteria.claim_baseline) is not None:
            gains += [over_published(typed, results, criteria.alpha) for results in candidates]
        if baseline := evidence.baseline:
            gains += [over_episodes(baseline, each, criteria.alpha) for each in by_recipe(evidence)]
        if baseline or (criteria.claim_baseline is not None and criteria.claim_score is None):
            gains += unfinished_seeds(evidence)
        if criteria.claim_baseline is None and baseline is None:
            gains.append(Check(_NO_CLAIM + describe_resolution(evidence), "not_tested"))
        return gains

    def conclude(self, result: list[Gain]) -> Iterator[Check]:
        for gain in result:
            if isinstance(gain, ClaimedGain):
                yield check_claim(gain)
            elif isinstance(gain, SeedsClaim):
                yield check_seeds_claim(gain)
            elif isinstance(gain, MeasuredGain):
                yield check_episodes(gain)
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


DIAGNOSTIC = Significance()
