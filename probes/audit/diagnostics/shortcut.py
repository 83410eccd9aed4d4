"""Shortcut solvability: what is the simplest policy that comes near the best score?"""

from collections.abc import Iterator
from dataclasses import dataclass

from probes.analysis import published
from probes.analysis.conclusions import combine, combine_needs
from probes.analysis.printed import format_score
from probes.audit.diagnostic import Check, Diagnostic, unfinished
from probes.audit.evidence import Evidence
from probes.audit.ladder import TRAINED, Rung, climb
from probes.audit.marks import NO_REFERENCE, describe_score, describe_seeds, which_recipe
from probes.audit.plan import Planner, Step, final_checkpoint_only
from probes.data import store as store_files
from probes.data.config import COLLECTION, DataConfig
from probes.envs import all_benchmarks
from probes.policies.config import OpenLoopConfig
from probes.records.results import SCRIPTED
from probes.records.summary import summarize_table
from probes.report.conclusions import CONCLUSIONS
from probes.report.document import SCALE, Listing, Part
from probes.report.scores import SCORE_HEADINGS, score_cells
from probes.system.text import counted
from probes.workflows.config import EvalConfig

_ONE_FRAME = 10_000  # A stride that is longer than any demo.


@dataclass(frozen=True)
class Ladder:
    benchmark: str | None
    rungs: list[Rung]


class Shortcut(Diagnostic[Ladder]):
    title = "Shortcut solvability"
    rule = (
        "Flagged if any checkpoint of any rung is significantly above {share:g}% of the reference, "
        "at alpha = {alpha:g} divided by their number. Cleared if all are significantly below it."
    )
    shows = "A flag shows that the score does not prove a skill which that rung lacks."
    does_not_show = (
        "It does not show that high-scoring policies lack it. A probe that falls short may only "
        "be a weak one."
    )
    needs = "No language-free probe was trained on the benchmark's usual demos."
    outputs = ("ladder",)

    def plan(self, planner: Planner) -> None:
        if planner.add_reference():
            planner.add_probe(deferred=True)
            _plan_lower_rungs(planner)

    def measure(self, evidence: Evidence) -> Ladder:
        return Ladder(evidence.benchmark, climb(evidence))

    def conclude(self, result: Ladder) -> Iterator[Check | str]:
        checks = [(rung, _check(rung)) for rung in result.rungs if rung.finals]
        flagged = [rung for rung, check in checks if check.conclusion == "flagged"]
        if flagged:
            yield Check(_describe_simplest(flagged[0], result.benchmark), "flagged")
        yield from (check for _, check in checks)
        for rung in result.rungs:
            yield from (unfinished(t.name) for t in (rung.seeds.unfinished if rung.seeds else ()))
        tests = [test for rung in result.rungs for test in rung.tests]
        yield from (test.mark.describe(test.results.table.top_score) for test in tests)
        if tests and not flagged:
            yield from _doubt_a_weak_probe(result)

    def present(self, result: Ladder) -> Iterator[Part]:
        rows = [
            (
                rung.kind.name,
                rung.kind.reads,
                *score_cells(summarize_table(final.table), final.table.top_score),
                len(final.table.task),
                CONCLUSIONS[_check(rung).conclusion],
                final.name,
            )
            for rung in result.rungs
            for final in rung.finals
        ]
        if rows:
            headings = ["Rung", "Reads", *SCORE_HEADINGS, "Episodes", "Conclusion", "Results"]
            caption = f"The shortcut ladder on {result.benchmark}, by final checkpoint. {SCALE}"
            yield Listing("ladder", caption, headings, rows)


def _plan_lower_rungs(planner: Planner) -> None:
    recipe, wanted = final_checkpoint_only(planner.probe_recipe()), planner.config.rungs
    model, plan = recipe.model, planner.job(EvalConfig, "open_loop", recipe).plan()
    if "open_loop" in wanted and not any(task.subtasks for task in plan.tasks):
        policy = OpenLoopConfig(name="open_loop", chunk=None, data=_one_clean_demo(recipe.data))
        job = planner.job(EvalConfig, "open_loop", recipe, policy=policy, videos=0)
        planner.add(Step("open_loop", "Replay one demo of each task", job, [plan], deferred=True))
    has_tasks_to_tell_apart = len(plan.tasks) > 1 or plan.tasks[0].subtasks
    variants = {
        "blind": ("image", "with no image", model.task_code or model.proprioception),
        "no_task": ("task_code", "without telling it the task", has_tasks_to_tell_apart),
    }
    for name, (dropped, how, is_possible) in variants.items():
        if name in wanted and is_possible and model.image and getattr(model, dropped):
            variant = recipe.model_copy(update={"model": model.model_copy(update={dropped: False})})
            planner.add_training(name, f"Train the probe {how}", variant, deferred=True)


def _one_clean_demo(data: DataConfig) -> DataConfig:
    """The actions that a disturbed demo records are not those that were executed."""
    if data.path is not None:
        is_store = (data.path / store_files.MANIFEST).is_file()
        source = store_files.DemoStore(data.path).manifest.source if is_store else {}
        if not (source.get("disturbance") or source.get("push")):
            return data.model_copy(update={"demos": 1})
        data = data.scripted(source["condition"], 1)
    settings = data.model_dump(exclude={*COLLECTION})
    return DataConfig.model_validate(settings | {"demos": 1, "stride": _ONE_FRAME})


def _check(rung: Rung) -> Check:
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
    elif test.results.was_left:
        which = f"{test.results.name} played only some of the episodes, and is"
    elif len(rung.finals) > 1 or test.results is not final:
        mean = format_score(float(test.results.table.score.mean()), final.table.top_score)
        which = f"{test.results.name} scores {mean}, which is"
    return Check(f"{text} {which} {test.describe()}", conclusion, need)


def _describe_simplest(rung: Rung, benchmark: str | None) -> str:
    opening = f'The simplest rung that reaches the mark is "{rung.kind.name}"'
    has_instructions = all(b.has_instructions for b in all_benchmarks() if b.name == benchmark)
    if rung.kind is TRAINED["probe"] and not has_instructions:
        return (
            f"{opening}, so the score does not prove more than a tiny policy can do when it is "
            f"given the task's number. {benchmark} has no instructions of its own."
        )
    return f"{opening}, so the score does not prove {rung.kind.lacks}."


def _doubt_a_weak_probe(ladder: Ladder) -> Iterator[Check]:
    """Rungs that fall short clear nothing if a stronger one is missing, or is known to pass."""
    probes = [rung for rung in ladder.rungs if rung.kind is TRAINED["probe"] and rung.tests]
    if not probes:
        yield Check("No probe that reads images and is told the task has a score.", "not_tested")
    paper = published.PROBES.get(ladder.benchmark or "")
    all_fall_short = all(t.conclusion == "cleared" for rung in ladder.rungs for t in rung.tests)
    if paper and probes and all_fall_short and not any(map(_has_the_papers_recipe, probes)):
        test = probes[0].tests[0]
        if paper.best >= test.mark.score:
            score = format_score(paper.best, test.results.table.top_score)
            text = (
                f"The paper's larger probe is published above the mark, at {score} "
                f"({published.SOURCE}), so a smaller one that falls short clears nothing."
            )
            yield Check(text, "inconclusive")


def _has_the_papers_recipe(rung: Rung) -> bool:
    assert rung.seeds is not None
    model, demos = rung.seeds.first.model, rung.seeds.first.demos
    is_large = model.get("backbone") == "facebook/dinov2-base" and not model.get("frozen")
    return is_large and demos.get("source") != SCRIPTED


DIAGNOSTIC = Shortcut()
