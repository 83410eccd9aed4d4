"""Whether a policy that lacks a capability still comes near the reference score."""

from dataclasses import dataclass

from probes.analysis import published
from probes.analysis.printed import format_score, format_scored, read_printed
from probes.audit.evidence import Check, Evidence
from probes.audit.seeds import Seeds
from probes.envs import InputError
from probes.records.results import Results
from probes.system.files import plain

_ROUNDING = 1e-12
_NO_REFERENCE = (
    "No published score is of this test, and the scripted expert has no score above 0 on it, "
    "so there is no mark to reach. Give a reference."
)


@dataclass(frozen=True)
class Reference:
    score: float
    source: str


def find_reference(evidence: Evidence, tested: Results) -> Reference | None:
    """The user's, or else the highest published one, or else the expert's on the same tasks."""
    if (typed := evidence.criteria.reference) is not None:
        return Reference(read_reference(typed, tested.table.top_score), "as given")
    whole = tested.run is not None and not published.departures(tested.run.record.overrides)
    if whole and evidence.benchmark in published.HIGHEST:
        source = f"the highest published by {published.LEADERBOARD_DATE} ({published.SOURCE})"
        return Reference(published.HIGHEST[evidence.benchmark], source)
    for expert in evidence.results:
        usable = expert.is_expert and expert.is_official and expert.is_complete
        horizons = {own.table.settings.get("horizon") for own in (expert, tested)}
        if usable and len(horizons) == 1 and expert.task_names == tested.task_names:
            score = float(expert.table.score.mean())
            source = f"the scripted expert's on {len(expert.table.score):,} episodes"
            return Reference(score, source) if score else None
    return None


def read_reference(typed: str, top_score: int) -> float:
    try:
        score = float(read_printed(typed, top_score, None).mean)
    except ValueError as error:
        raise InputError(f"The reference {error}") from error
    if not score:
        raise InputError("The reference is 0, which any policy reaches. Give a higher one.")
    return score


def check_shortcut(evidence: Evidence) -> list[Check]:
    return [
        check
        for group in evidence.trained_as("probe")
        for check in _against_mark(evidence, group, "A probe that reads no language", best=True)
    ]


def check_near(evidence: Evidence) -> list[Check]:
    subject = "A small policy trained beside the test starts"
    return [
        check
        for group in evidence.trained_as("near")
        for check in _against_mark(evidence, group, subject, best=False)
    ]


def describe_controls(evidence: Evidence) -> list[str]:
    """Policies trained far from the test, each beside the near ones on the tasks that it has."""
    sentences = []
    for far in (group for group in evidence.trained_as("far") if group.finished):
        tasks, top = far.first.final.task_names, far.first.final.table.top_score
        sentence = f"Trained far from them{_which(far)}, one scores {_score(far, 'final')}"
        for near in (group for group in evidence.trained_as("near") if group.finished):
            if set(tasks) < set(near.first.final.task_names):
                score = format_score(_mean_on(near, tasks), top)
                sentence += f"; on its tasks alone the near one{_which(near)} scores {score}"
        sentences.append(f"{sentence}.")
    return sentences


def _against_mark(evidence: Evidence, group: Seeds, subject: str, best: bool) -> list[Check]:
    checks = [Check(f"{training.name} has not finished.", None) for training in group.unfinished]
    if not group.finished:
        return checks
    tested, demos = group.first.final, group.first.demos
    top = tested.table.top_score
    opening = (
        f"{subject}{_which(group)} scores {_score(group, 'final')} at its final checkpoint, "
        f"from {demos.get('demos')} demos ({demos.get('source')})."
    )
    if (reference := find_reference(evidence, tested)) is None:
        return [Check(f"{opening} {_NO_REFERENCE}", None), *checks]
    share = evidence.criteria.pass_mark
    mark = share * reference.score
    final, picked = ((group.score(k) or {})["mean"] >= mark - _ROUNDING for k in ("final", "best"))
    text = (
        f"{opening} That {_reaches(final)} the mark of {format_score(mark, top)}, which is "
        f"{100 * share:g}% of the reference: {format_score(reference.score, top)}, "
        f"{reference.source}."
    )
    if len(group.finished) == 1:
        low, high = plain(group.first.summary)["final"]["interval"]
        text += " The mark lies within the interval, so this is close." * (low < mark <= high)
    found = [Check(text, final)]
    if best and len(group.first.checkpoints) > 1:
        text = (
            f"Its best checkpoint, picked on the test episodes, scores {_score(group, 'best')} and "
            f"{_reaches(picked)} the mark."
        )
        found.append(Check(text, picked))
    return found + checks


def _score(group: Seeds, kind: str) -> str:
    table, found = group.first.final.table, group.score(kind) or {}
    mean = format_score(found["mean"], table.top_score)
    if found["sd"] is not None:
        spread = format_score(found["sd"], table.top_score).removesuffix("%")
        return f"{mean} (sd {spread} over {len(group.finished)} seeds)"
    if kind == "best":  # Picking it has spoiled its interval.
        return mean
    scored = format_scored(plain(group.first.summary)[kind], table.top_score)
    return f"{scored} on {len(table.task):,} episodes"


def _mean_on(group: Seeds, tasks: list[str]) -> float:
    scores = [
        score
        for final in (training.final for training in group.finished)
        for task, score in zip(final.table.task, final.table.score.tolist(), strict=True)
        if str(final.table.tasks[task]) in tasks
    ]
    return float(sum(scores) / len(scores))


def _which(group: Seeds) -> str:
    return f" ({group.settings})" if group.settings else ""


def _reaches(reached: bool) -> str:
    return "reaches" if reached else "does not reach"
