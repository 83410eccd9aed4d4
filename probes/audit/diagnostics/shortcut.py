"""Shortcut solvability: what is the simplest policy that comes near the best score?"""

from collections.abc import Iterator
from dataclasses import replace

from probes.audit.diagnostic import Check, Diagnostic, unfinished
from probes.audit.evidence import Evidence
from probes.audit.ladder import Ladder, find_ladder
from probes.audit.plan import Planner, Step, final_checkpoint_only
from probes.audit.rungs import (
    check_rung,
    describe_simplest,
    doubt_a_weak_probe,
    headline_of,
    headline_priority,
    plot_ladder,
    shown_results,
)
from probes.data import store as store_files
from probes.data.config import COLLECTION, DataConfig
from probes.policies.config import OpenLoopConfig
from probes.records.results import Results
from probes.records.summary import summarize_table
from probes.report.conclusions import CONCLUSIONS
from probes.report.document import SCALE, Cell, Listing, Part
from probes.report.scores import SCORE_HEADINGS, score_cells
from probes.workflows.config import EvalConfig

_ONE_FRAME = 10_000  # A stride that is longer than any demo.


class Shortcut(Diagnostic[Ladder]):
    title = "Shortcut solvability"
    question = (
        "Can a tiny policy come near the best score without reading the instruction, without being "
        "told the task, or without seeing? Each such policy is a rung of a ladder."
    )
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
        return find_ladder(evidence)

    def conclude(self, result: Ladder) -> Iterator[Check | str]:
        checks = [(rung, check_rung(rung)) for rung in result.rungs if rung.finals]
        flagged = [rung for rung, check in checks if check.conclusion == "flagged"]
        if flagged:
            text = describe_simplest(flagged[0], result.benchmark)
            yield Check(text, "flagged", headline=headline_of(flagged[0], result.benchmark))
        # Unless a rung is flagged, the one that comes nearest speaks for the ladder.
        tested = [(rung, check) for rung, check in checks if rung.tests]
        nearest = max(tested, key=headline_priority, default=(None, None))[0]
        for rung, check in checks:
            is_nearest = rung is nearest and not flagged
            yield (
                replace(check, headline=headline_of(rung, result.benchmark))
                if is_nearest
                else check
            )
        yield from map(unfinished, result.unfinished)
        tests = [test for rung in result.rungs for test in rung.tests]
        yield from (test.mark.describe(test.results.table.top_score) for test in tests)
        if tests and not flagged:
            yield from doubt_a_weak_probe(result)

    def present(self, result: Ladder) -> Iterator[Part]:
        rows = [
            _row(rung.kind.name, rung.kind.reads, results, CONCLUSIONS[conclusion])
            for rung in result.rungs
            for results, conclusion in shown_results(rung)
        ]
        if rows:
            reads = "The instruction in place of the task"
            rows += [_row("Language (a control)", reads, final, "") for final in result.controls]
            headings = ["Rung", "Reads", *SCORE_HEADINGS, "Episodes", "Conclusion", "Results"]
            caption = (
                f"The shortcut ladder on {result.benchmark}, by final checkpoint, and by an "
                f"earlier one where that decides its rung. {SCALE}"
            )
            yield plot_ladder(result)
            yield Listing("ladder", caption, headings, rows)


def _row(rung: str, reads: str, results: Results, conclusion: str) -> tuple[Cell, ...]:
    summary = summarize_table(results.table)
    scores = score_cells(summary, results.table.top_score)
    return rung, reads, *scores, summary.episodes, conclusion, results.name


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
        is_store = store_files.is_store(data.path)
        source = store_files.DemoStore(data.path).manifest.source if is_store else {}
        if not (source.get("disturbance") or source.get("push")):
            return data.model_copy(update={"demos": 1})
        data = data.scripted(source["condition"], 1)
    settings = data.model_dump(exclude={*COLLECTION})
    return DataConfig.model_validate(settings | {"demos": 1, "stride": _ONE_FRAME})


DIAGNOSTIC = Shortcut()
