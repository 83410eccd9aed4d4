"""What the rungs of the shortcut ladder show, in sentences and as a figure."""

from collections.abc import Iterator
from functools import partial

from probes.analysis import published
from probes.analysis.conclusions import Conclusion, combine, combine_needs
from probes.analysis.formatting import format_score
from probes.audit.diagnostic import Check
from probes.audit.ladder import TRAINED, Ladder, Rung
from probes.audit.marks import NO_REFERENCE, AgainstMark
from probes.audit.seeds import describe_score, describe_seeds, which_recipe
from probes.records.groups import known_benchmark
from probes.records.results import SCRIPTED, Results
from probes.report.conclusions import CONCLUSIONS
from probes.report.document import Plot
from probes.report.figures import score_axis
from probes.report.intervals import estimate_of, plot_estimates
from probes.system.text import counted


def shown_results(rung: Rung) -> list[tuple[Results, Conclusion]]:
    """Each final checkpoint with its own conclusion, and any earlier one that decides the rung."""
    if not rung.tests:
        return [(final, "not_tested") for final in rung.finals]
    shown = [test for test in rung.tests if rung.is_final(test.results)]
    conclusion = combine(test.conclusion for test in rung.tests)
    deciding = [t for t in rung.tests if t.conclusion == conclusion and t.results.table.done.any()]
    if deciding and all(test.conclusion != conclusion for test in shown):
        shown.append(max(reversed(deciding), key=lambda test: int(test.results.table.done.sum())))
    return [(test.results, test.conclusion) for test in shown]


def plot_ladder(ladder: Ladder) -> Plot:
    rows, names = [], []
    for rung in ladder.rungs:
        for results, conclusion in shown_results(rung):
            when = "" if rung.is_final(results) else f", step {results.table.step}"
            when += " (in part)" * (not results.is_complete)
            rows.append(estimate_of(results.table, rung.kind.label + when, CONCLUSIONS[conclusion]))
            names.append(results.name)
    top = next(final for rung in ladder.rungs for final in rung.finals).table.top_score
    marks = dict.fromkeys(test.mark.score for rung in ladder.rungs for test in rung.tests)
    lines = [(mark, f"The mark, {format_score(mark, top)}") for mark in marks]
    caption = (
        f"The shortcut ladder on {ladder.benchmark}: tiny policies, none of which reads language, "
        "at their final checkpoints unless a step is named. One that is significantly above the "
        "mark is flagged."
    )
    draw = partial(plot_estimates, rows, top, score_axis(top), lines)
    return Plot("ladder", caption, draw, names, leads=True)


def headline_priority(checked: tuple[Rung, Check]) -> tuple[bool, float]:
    rung, check = checked
    return check.conclusion == "inconclusive", max(map(_mean, rung.tests))


def _mean(test: AgainstMark) -> float:
    return float(test.results.table.score.mean())


def headline_of(rung: Rung, benchmark: str | None) -> str | None:
    """It speaks of the final checkpoint if that gives the rung's conclusion."""
    conclusion = check_rung(rung).conclusion
    tests = [t for t in rung.tests if t.conclusion == conclusion and t.results.is_complete]
    if not tests:
        return None
    test = max(tests, key=_mean) if conclusion == "cleared" else tests[-1]
    top, is_final = test.results.table.top_score, rung.is_final(test.results)
    opening = (
        f"{rung.kind.subject} scores {format_score(_mean(test), top)} on "
        f"{counted(len(test.results.table.task), 'episode')} of {benchmark}"
        + " at an earlier checkpoint" * (not is_final)
        + " with one of its seeds" * (len(rung.finals) > 1)
    )
    mark = f"the mark of {format_score(test.mark.score, top)}"
    if conclusion == "flagged":
        return f"{opening}, above {mark}, so such a score does not prove {_lacks(rung, benchmark)}."
    if conclusion == "cleared":
        return f"{opening}, and like every other tiny policy that was tried, falls short of {mark}."
    return f"{opening}, which is not shown to be above or below {mark}."


def check_rung(rung: Rung) -> Check:
    final, subject = rung.finals[0], rung.kind.subject
    score = describe_seeds(rung.seeds) if rung.seeds else describe_score(final)
    demos = f"{counted(final.demos.get('demos') or 0, 'demo')} ({final.demos.get('source')})"
    recipe, when = (
        (which_recipe(rung.seeds), " at its final checkpoint") if rung.seeds else ("", "")
    )
    text = f"{subject}{recipe} scores {score}{when}, from {demos}."
    if not rung.tests:
        return Check(f"{text} {NO_REFERENCE}", "not_tested")
    conclusion = combine(test.conclusion for test in rung.tests)
    need = combine_needs(t.need for t in rung.tests if t.conclusion == "inconclusive")
    # Speak of the last checkpoint that gives this conclusion and this need.
    deciding = [test for test in rung.tests if test.conclusion == conclusion]
    if conclusion == "inconclusive":
        deciding = [test for test in deciding if test.need == need] or deciding
    test, which = deciding[-1], "That is"
    if conclusion == "cleared" and len(rung.tests) > 1:
        which = "Every checkpoint is"
    elif test.results.was_cut_short:
        which = f"{test.results.name} played only some of the episodes, and is"
    elif len(rung.finals) > 1 or test.results is not final:
        mean = format_score(float(test.results.table.score.mean()), final.table.top_score)
        which = f"{test.results.name} scores {mean}, which is"
    return Check(f"{text} {which} {test.describe()}", conclusion, need)


def describe_simplest(rung: Rung, benchmark: str | None) -> str:
    opening = f'The simplest rung that reaches the mark is "{rung.kind.name}"'
    text = f"{opening}, so the score does not prove {(lacks := _lacks(rung, benchmark))}."
    return text + f" {benchmark} has no instructions of its own." * (lacks != rung.kind.lacks)


def _lacks(rung: Rung, benchmark: str | None) -> str:
    known = known_benchmark(benchmark)
    if rung.kind is TRAINED["probe"] and known and not known.has_instructions:
        return "more than a tiny policy can do when it is given the task's number"
    return rung.kind.lacks


def doubt_a_weak_probe(ladder: Ladder) -> Iterator[Check]:
    """Rungs that fall short clear nothing if a stronger one is missing, or is known to pass."""
    probes = [rung for rung in ladder.rungs if rung.kind is TRAINED["probe"] and rung.tests]
    if not probes:
        yield Check("No probe that reads images and is told the task has a score.", "not_tested")
    if probes and (known := known_benchmark(ladder.benchmark)) and known.perturbations:
        text = (
            f"{ladder.benchmark} mixes its conditions in one score, and a rung may pass some of "
            "them. So one that falls short clears nothing: see its scores by condition."
        )
        yield Check(text, "inconclusive", headline=text)
    paper = published.PROBES.get(ladder.benchmark or "")
    if paper and probes and not any(map(_has_the_papers_recipe, probes)):
        test = probes[0].tests[0]
        if paper.best >= test.mark.score:
            score = format_score(paper.best, test.results.table.top_score)
            text = (
                f"The paper's larger probe is published above the mark, at {score} "
                f"({published.SOURCE}), so a smaller one that falls short clears nothing."
            )
            ours = format_score(max(map(_mean, probes[0].tests)), test.results.table.top_score)
            headline = (
                f"Our tiny probe scores at most {ours} on {ladder.benchmark}, but a larger one "
                f"that also reads no language is published at {score}, so that clears nothing."
            )
            yield Check(text, "inconclusive", headline=headline)


def _has_the_papers_recipe(rung: Rung) -> bool:
    assert rung.seeds is not None
    model, demos = rung.seeds.first.model, rung.seeds.first.demos
    is_large = model.get("backbone") == "facebook/dinov2-base" and not model.get("frozen")
    return is_large and demos.get("source") != SCRIPTED
