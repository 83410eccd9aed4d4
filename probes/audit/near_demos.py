"""What demos beside the test starts are worth, against independent demos or far ones."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

from probes.analysis import published
from probes.analysis.comparison import compare, line_up_seeds
from probes.analysis.conclusions import BoundedGain, conclude
from probes.analysis.formatting import format_p, format_score, format_upper_bound
from probes.analysis.matching import Matched, conflicting_settings
from probes.audit.diagnostic import Check, unfinished
from probes.audit.evidence import Evidence
from probes.audit.marks import NO_REFERENCE, against_mark, find_mark
from probes.audit.seeds import Seeds, describe_seeds, which_recipe
from probes.envs import InputError
from probes.records.results import SCRIPTED, Results
from probes.report.conclusions import describe_doubt
from probes.system.text import as_aside, counted

_EVALUATION = ("cameras", "rendering", "executed chunk")


def check_near(evidence: Evidence, near: Seeds, alpha: float) -> Iterator[Check]:
    """`alpha` is the level at which it may flag."""
    yield from (unfinished(training.name) for training in near.unfinished)
    if not near.finished:
        return
    demos = counted(near.first.demos.get("demos") or 0, "scripted demo")
    opening = (
        f"A small policy{which_recipe(near)} trained on {demos} beside the test "
        f"starts{_where(near)} scores {describe_seeds(near)}."
    )
    if near.first.final.recorded_condition("official").get("layouts"):
        check = _by_the_papers_rule(evidence, near, alpha)
    elif independent := _find_independent(evidence, near):
        yield from (unfinished(training.name) for training in independent.unfinished)
        check = _against_independent(evidence, near, independent, alpha)
    else:
        check = Check(
            "The same recipe has no score from as many independent demos, on the same test.",
            "not_tested",
        )
    meaning = "falls short of the mark" if check.conclusion == "cleared" else "decides nothing"
    headline = check.headline or (
        f"From demos that start beside the test, a small policy scores {describe_seeds(near)}, "
        f"which {meaning}."
    )
    yield Check(f"{opening} {check.text}", check.conclusion, check.need, headline)


def _where(seeds: Seeds) -> str:
    return as_aside(seeds.first.demo_condition.get("description"))


def finals_by_source(evidence: Evidence) -> list[tuple[str, Results]]:
    """The finished policies of this experiment, each with where its demos start."""
    near = [seeds for seeds in evidence.trained_as("near") if seeds.finished]
    groups = {
        "Beside the test": near,
        "Independent": list(filter(None, (_find_independent(evidence, seeds) for seeds in near))),
        "Far from the test": [s for s in evidence.trained_as("far") if not _is_apart(s, near)],
    }
    return [
        (place + " (fewer tasks)" * _has_fewer_tasks(training.final, near), training.final)
        for place, group in groups.items()
        for seeds in group
        for training in seeds.finished
    ]


def _is_apart(far: Seeds, near_seeds: Sequence[Seeds]) -> bool:
    """Whether there are policies from near demos, and this is the control of none of them."""
    finished = [near for near in near_seeds if near.finished]
    return bool(finished) and not any(_is_control_of(near, far) for near in finished)


def _has_fewer_tasks(results: Results, others: Sequence[Seeds]) -> bool:
    return any(set(results.task_names) < set(seeds.first.final.task_names) for seeds in others)


def describe_far(far: Seeds, near_seeds: Sequence[Seeds]) -> str:
    """If the far policy has fewer tasks, the near ones are scored on those tasks too."""
    tasks, top = far.first.final.task_names, far.first.final.table.top_score
    text = f"Trained far from the test{_where(far)}{which_recipe(far)}, it scores "
    text += describe_seeds(far)
    if _is_apart(far, near_seeds):
        return f"{text}, but with another recipe or protocol, so it is no control."
    for near in near_seeds:
        if near.finished and set(tasks) < set(near.first.final.task_names):
            score = format_score(_mean_on(near, tasks), top)
            text += (
                f"; on the same tasks, the one trained beside it{which_recipe(near)} scores {score}"
            )
    return f"{text}."


def _find_independent(evidence: Evidence, near: Seeds) -> Seeds | None:
    probes = (s for role in ("probe", "no_task", "blind") for s in evidence.trained_as(role))
    alike = (seeds for seeds in probes if _is_control_of(near, seeds))
    return next((s for s in alike if s.first.final.task_names == near.first.final.task_names), None)


def _is_control_of(near: Seeds, other: Seeds) -> bool:
    """Whether only the starts of their demos differ, and perhaps their tasks."""
    if not other.finished or other.first.demos.get("source") != SCRIPTED:
        return False
    firsts = (near.first, other.first)
    # The expert may fail on a task, so compare the demos that were asked for, if that is known.
    recipes = [first.recipe or first.checkpoints_recipe or {} for first in firsts]
    old, new = (
        [
            *(first.model, first.final.table.step),
            *map(first.final.table.settings.get, _EVALUATION),
            _comparable_settings(recipe)
            if all(recipes)
            else (first.demos.get("demos") or 0) / len(first.final.task_names),
        ]
        for first, recipe in zip(firsts, recipes, strict=True)
    )
    tables = (near.first.final.table, other.first.final.table)
    has_own_horizon = "benchmark.horizon" in other.first.final.overrides
    return old == new and not conflicting_settings(*tables, has_own_horizon)


def _comparable_settings(recipe: Mapping[str, Any]) -> list[object]:
    data, trainer = (recipe.get(key, {}) for key in ("data", "trainer"))
    return [data | {"condition": None}, trainer | {"checkpoint_every": None}]


def _against_independent(evidence: Evidence, near: Seeds, other: Seeds, alpha: float) -> Check:
    tables = [seeds.stacked_finals().table for seeds in (other, near)]
    try:
        compared = compare(tables[0], tables[1], True, alpha)
    except InputError as error:
        return Check(f"It cannot be compared with {other.first.name}. {error}", "not_tested")
    criteria, top = evidence.criteria, compared.top_score
    matched = Matched(line_up_seeds(tables[0], tables[1]), paired=True)
    gain = BoundedGain.of(matched, criteria.alpha, criteria.tolerance)
    if not compared.significant and gain.is_too_low(max(matched.bounds(0) + matched.bounds(1))):
        text = f"On as many independent demos it scores {describe_seeds(other)}."
        return Check(f"{text} The recipe learns too little from either.", "not_tested")
    has_learnt = not gain.is_too_low(max(compared.baseline.score, compared.candidate.score))
    conclusion = conclude(compared.significant, gain.is_small and has_learnt)
    need = gain.need(alpha) if conclusion == "inconclusive" else None
    p = format_p(max(compared.p_exact, compared.seeds.p if compared.seeds else 0))
    most = format_upper_bound(gain.upper_bound, top)
    repeats = any(sample.repeats for sample in matched.samples())
    doubt = f"the results allow one of up to {most}."
    doubt += describe_doubt(matched.errors, matched.missing, need, repeats)
    if gain.upper_bound < gain.limit and has_learnt:
        doubt, need = "the seeds vary too much to rule one out. More seeds would decide.", None
    small = (
        "Over the seeds too, any gain" if compared.seeds else f"Any gain is at most {most}, which"
    )
    findings = {
        "flagged": f"The gain is significant ({p}).",
        "cleared": f"{small} is below the tolerance.",
        "inconclusive": f"No gain is shown ({p}), but {doubt}",
    }
    text = f"On as many independent demos it scores {describe_seeds(other)}. {findings[conclusion]}"
    if compared.seeds is None:
        text += " With one training seed each, this is about those two checkpoints."
    old, new = (format_score(side.score, top) for side in (compared.baseline, compared.candidate))
    meanings = {
        "flagged": "so a score alone does not prove that a policy generalises to other starts",
        "cleared": "so where they start matters little",
        "inconclusive": "which neither shows a gain nor rules one out",
    }
    headline = (
        f"Demos that start beside the test give {new}, against {old} from independent ones, "
        f"{meanings[conclusion]}."
    )
    return Check(text, conclusion, need, headline)


def _by_the_papers_rule(evidence: Evidence, near: Seeds, alpha: float) -> Check:
    """This benchmark has no range of starts of its own to draw independent demos from."""
    if (mark := find_mark(evidence, near.first.final)) is None:
        return Check(NO_REFERENCE, "not_tested")
    results = near.stacked_finals()
    test = against_mark(
        results, mark, evidence.criteria.alpha, round(evidence.criteria.alpha / alpha)
    )
    text = f"That is {test.describe()} {mark.describe(results.table.top_score)}"
    paper = published.NEAR_DEMOS.get(evidence.benchmark or "", 0)
    falls_short = test.conclusion == "cleared" or (test.need and not test.need.to_flag)
    if falls_short and paper >= mark.score:
        text += (
            f" But the paper's policies are published above the mark, at {format_score(paper, 1)} "
            f"({published.SOURCE}), so one that falls short clears nothing."
        )
        return Check(text, "inconclusive")
    if test.conclusion != "flagged":
        return Check(text, test.conclusion, test.need)
    controls = [s.stacked_finals() for s in evidence.trained_as("far") if _is_control_of(near, s)]
    fall_short = (against_mark(far, mark, evidence.criteria.alpha) for far in controls)
    if controls and all(far.conclusion == "cleared" for far in fall_short):
        score = format_score(float(results.table.score.mean()), results.table.top_score)
        headline = (
            f"A small policy reaches {score} from demos that start beside the test, and falls "
            "short from far ones, so a score alone does not prove that a policy generalises."
        )
        text += " Demos far from the test fall significantly short of it."
        return Check(text, "flagged", headline=headline)
    text += " But the same recipe is not shown to fall short with demos far from the test."
    return Check(text, "inconclusive")


def _mean_on(seeds: Seeds, tasks: list[str]) -> float:
    return fmean(
        score
        for table in (training.final.table for training in seeds.finished)
        for task, score in zip(table.task, table.score.tolist(), strict=True)
        if str(table.tasks[task]) in tasks
    )
