"""Whether a small policy reaches the mark, which is a share of the reference score."""

from collections.abc import Iterator
from dataclasses import dataclass

from probes.analysis import published
from probes.analysis.printed import format_score, format_scored, read_printed
from probes.audit.diagnostic import Check, unfinished
from probes.audit.evidence import Evidence
from probes.audit.seeds import Seeds
from probes.envs import InputError
from probes.records.results import Results, Role

_ROUNDING = 1e-12
_NO_REFERENCE = (
    "This test has no published score, and the scripted expert has no score above 0 on it, so "
    "there is no mark to reach. Give a reference."
)


@dataclass(frozen=True)
class Mark:
    share: float
    reference: float
    source: str

    @property
    def score(self) -> float:
        return self.share * self.reference


@dataclass(frozen=True)
class AgainstMark:
    """One recipe's trainings, and the mark for the episodes that they were tested on."""

    seeds: Seeds
    mark: Mark | None

    def reaches(self, kind: str) -> bool:
        spread = self.seeds.score(kind)
        return bool(spread and self.mark and spread.mean >= self.mark.score - _ROUNDING)


def against_marks(evidence: Evidence, role: Role) -> list[AgainstMark]:
    return [
        AgainstMark(seeds, _find_mark(evidence, seeds.first.final) if seeds.finished else None)
        for seeds in evidence.trained_as(role)
    ]


def read_reference(typed: str, top_score: int) -> float:
    try:
        score = float(read_printed(typed, top_score, None).mean)
    except ValueError as error:
        raise InputError(f"The reference {error}") from error
    if not score:
        raise InputError("The reference is 0, which any policy reaches. Give a higher one.")
    return score


def check_mark(result: AgainstMark, policy: str, with_best: bool) -> Iterator[Check]:
    """`policy` is the sentence's subject. With `with_best`, the best checkpoint can flag too."""
    seeds = result.seeds
    if seeds.finished:
        yield _check_final(result, policy)
        if result.mark and with_best and len(seeds.first.checkpoints) > 1:
            reached = result.reaches("best")
            text = (
                "Its best checkpoint, picked on the test episodes, scores "
                f"{describe_score(seeds, 'best')} and {_verb(reached)} the mark."
            )
            yield Check(text, reached)
    yield from (unfinished(training.name) for training in seeds.unfinished)


def describe_score(seeds: Seeds, kind: str) -> str:
    table, spread = seeds.first.final.table, seeds.score(kind)
    assert spread is not None
    mean = format_score(spread.mean, table.top_score)
    if spread.sd is not None:
        sd = format_score(spread.sd, table.top_score).removesuffix("%")
        return f"{mean} (sd {sd} over {len(seeds.finished)} seeds)"
    if kind == "best":  # An interval would not allow for having picked the best.
        return mean
    scored = format_scored(spread.mean, _final_interval(seeds), table.top_score)
    return f"{scored} on {len(table.task):,} episodes"


def which_recipe(seeds: Seeds) -> str:
    return f" ({seeds.settings})" if seeds.settings else ""


def _find_mark(evidence: Evidence, tested: Results) -> Mark | None:
    """The reference is the user's, or else the highest published score, or else the expert's."""
    share = evidence.criteria.pass_mark
    if (typed := evidence.criteria.reference) is not None:
        return Mark(share, read_reference(typed, tested.table.top_score), "as given")
    comparable = tested.run is not None and not published.departures(tested.run.record.overrides)
    if comparable and evidence.benchmark in published.HIGHEST:
        source = f"the highest published by {published.LEADERBOARD_DATE} ({published.SOURCE})"
        return Mark(share, published.HIGHEST[evidence.benchmark], source)
    for expert in evidence.results:
        usable = expert.is_expert and expert.is_official and expert.is_complete
        horizons = {results.table.settings.get("horizon") for results in (expert, tested)}
        if usable and len(horizons) == 1 and expert.task_names == tested.task_names:
            score = float(expert.table.score.mean())
            source = f"the scripted expert's on {len(expert.table.score):,} episodes"
            return Mark(share, score, source) if score else None
    return None


def _check_final(result: AgainstMark, policy: str) -> Check:
    seeds, mark = result.seeds, result.mark
    demos, top = seeds.first.demos, seeds.first.final.table.top_score
    text = (
        f"{policy}{which_recipe(seeds)} scores {describe_score(seeds, 'final')} at its final "
        f"checkpoint, from {demos.get('demos')} demos ({demos.get('source')})."
    )
    if mark is None:
        return Check(f"{text} {_NO_REFERENCE}", None)
    reached, (low, high) = result.reaches("final"), _final_interval(seeds)
    text += (
        f" That {_verb(reached)} the mark of {format_score(mark.score, top)}, which is "
        f"{100 * mark.share:g}% of the reference: {format_score(mark.reference, top)}, "
        f"{mark.source}."
    )
    if len(seeds.finished) == 1 and low < mark.score <= high:
        text += " The mark lies within the interval, so this is close."
    return Check(text, reached)


def _final_interval(seeds: Seeds) -> tuple[float, float]:
    summary = seeds.first.summary
    assert summary is not None
    assert summary.final is not None
    return summary.final.interval


def _verb(reached: bool) -> str:
    return "reaches" if reached else "does not reach"
