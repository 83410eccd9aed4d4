"""Whether a small policy is shown to be above the mark, which is a share of the reference score."""

from dataclasses import dataclass

import numpy as np

from probes.analysis import published
from probes.analysis.conclusions import Conclusion, conclude
from probes.analysis.formatting import format_score
from probes.analysis.printed import read_printed
from probes.audit.evidence import Evidence
from probes.envs import InputError
from probes.records.results import Results
from probes.records.table import Table
from probes.report.conclusions import describe_doubt
from probes.stats.drops import Sample
from probes.stats.margins import Gap, Limit, Need, Rate, episodes_to_decide
from probes.system.text import counted

NO_REFERENCE = (
    "This test has no published score, and there is no finished run of the scripted expert that "
    "scores above 0 on it, so there is no mark to reach. Give a reference."
)


@dataclass(frozen=True)
class Mark:
    """`expert` has the episodes behind a reference that was measured."""

    share: float
    reference: float
    source: str
    expert: Table | None = None

    @property
    def score(self) -> float:
        return self.share * self.reference

    def describe(self, top_score: int) -> str:
        return (
            f"The mark is {format_score(self.score, top_score)}, which is {100 * self.share:g}% of "
            f"the reference: {format_score(self.reference, top_score)}, {self.source}."
        )


@dataclass(frozen=True)
class AgainstMark:
    """Flagged if the results are shown to be above the mark, and cleared if below it."""

    results: Results
    mark: Mark
    conclusion: Conclusion
    need: Need | None

    def describe(self) -> str:
        """The words that follow `is`, such as `significantly above the mark.`"""
        if self.conclusion != "inconclusive":
            return f"significantly {'above' if self.conclusion == 'flagged' else 'below'} the mark."
        tables = [table for table in (self.results.table, self.mark.expert) if table]
        errors = sum(int(table.errored.sum()) for table in tables)
        missing = sum(int((~table.done).sum()) for table in tables)
        doubt = describe_doubt(errors, missing, self.need, self.results.table.repeats_layouts)
        starts = self.results.recorded_condition(self.results.table.condition).get("test_starts")
        most = (starts or 0) * len(self.results.table.tasks)
        if self.need and 0 < most < self.need.episodes:
            doubt += f" These tasks have only {most:,} test starts."
        return f"not shown to be above or below the mark.{doubt}"


def against_mark(results: Results, mark: Mark, alpha: float, tries: int = 1) -> AgainstMark:
    """Any one of `tries` checkpoints could flag, so each is held to its share of alpha."""
    table, top = results.table, results.table.top_score

    def gap(unsure_score: int) -> Gap:
        reference = Rate(mark.reference / top)
        if mark.expert is not None:
            reference = _sample(mark.expert, top - unsure_score).rate(top)
        return Gap(_sample(table, unsure_score).rate(top), reference, mark.share)

    above, below = Limit(gap(0), 0, alpha / tries), Limit(gap(top), 0, alpha)
    conclusion = conclude(above.gap.lower(above.alpha) >= 0, below.gap.upper(alpha) < 0)
    can_decide = conclusion == "inconclusive" and not table.repeats_layouts
    need = episodes_to_decide(len(table.task), above, below) if can_decide else None
    return AgainstMark(results, mark, conclusion, need)


def find_mark(evidence: Evidence, tested: Results) -> Mark | None:
    """The reference is the user's, or else the highest published score, or else the expert's."""
    share = evidence.criteria.pass_mark
    if (typed := evidence.criteria.reference) is not None:
        return Mark(share, read_reference(typed, tested.table.top_score), "as given")
    comparable = tested.run is not None and not published.incomparable_settings(
        evidence.benchmark, tested.run.record.overrides
    )
    if comparable and evidence.benchmark in published.HIGHEST:
        return Mark(share, published.HIGHEST[evidence.benchmark], published.HIGHEST_SOURCE)
    for expert in evidence.results:
        usable = expert.is_expert and expert.is_official and expert.is_complete
        horizons = {results.table.settings.get("horizon") for results in (expert, tested)}
        if usable and len(horizons) == 1 and expert.task_names == tested.task_names:
            score = float(expert.table.score.mean())
            source = f"the scripted expert's on {counted(len(expert.table.score), 'episode')}"
            return Mark(share, score, source, expert.table) if score else None
    return None


def read_reference(typed: str, top_score: int) -> float:
    try:
        score = float(read_printed(typed, top_score, None).mean)
    except ValueError as error:
        raise InputError(f"The reference {error}") from error
    if not score:
        raise InputError("The reference is 0, which any policy reaches. Give a higher one.")
    return score


def _sample(table: Table, unsure_score: int) -> Sample:
    """Every planned episode, with this score for the errored and the pending ones."""
    scores = np.where(table.errored | ~table.done, unsure_score, table.score)
    return Sample.unweighted(scores, table.layout_numbers)
