"""Data-source dependence: can a score be had by collecting demos beside the test starts?"""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean

from probes.analysis.printed import format_score
from probes.analysis.proximity import Proximity
from probes.audit.diagnostic import Check, Diagnostic
from probes.audit.evidence import Evidence
from probes.audit.marks import AgainstMark, against_marks, check_mark, describe_score, which_recipe
from probes.audit.plan import Planner, Step, final_checkpoint_only
from probes.audit.seeds import Seeds
from probes.data.config import DataConfig
from probes.envs import InputError
from probes.records.results import FAR, SCRIPTED
from probes.report.document import Part
from probes.report.proximity import describe_nearness, proximity_parts
from probes.workflows.config import ProximityConfig, TrainConfig

NEAR = "jittered"

_DEMOS_PER_LAYOUT = 5  # As in the paper.
_DISTANCE_BACKBONE = "facebook/dinov2-small"


@dataclass(frozen=True)
class Dependence:
    """Policies trained beside the test and far from it, and how near each set of demos starts."""

    near: list[AgainstMark]
    far: list[Seeds]
    proximity: dict[str, Proximity]


class DataSource(Diagnostic[Dependence]):
    title = "Data-source dependence"
    rule = (
        "Flagged if a small policy trained beside the test reaches {share:g}% of the reference, "
        "or if demos start nearer to the test than independent draws do."
    )
    shows = "A flag shows that a score, by itself, does not prove generalisation to other starts."
    does_not_show = (
        "It does not show that any policy lacks it. Nearness is measured on first frames alone."
    )
    needs = "No policy was trained beside the test, and no training data were measured."
    outputs = ("proximity",)

    def plan(self, planner: Planner) -> None:
        _plan_proximity(planner)
        _plan_near_and_far(planner)

    def measure(self, evidence: Evidence) -> Dependence:
        far = [seeds for seeds in evidence.trained_as("far") if seeds.finished]
        return Dependence(against_marks(evidence, "near"), far, evidence.proximity)

    def conclude(self, result: Dependence) -> Iterator[Check | str]:
        for near in result.near:
            policy = "A small policy trained beside the test starts"
            yield from check_mark(near, policy, with_best=False)
        for name, proximity in result.proximity.items():
            text = describe_nearness(proximity, f"demos of {name}")
            yield Check(" ".join([text, *proximity.notes]), proximity.nearer)
        near_seeds = [near.seeds for near in result.near if near.seeds.finished]
        yield from (_describe_control(far, near_seeds) for far in result.far)

    def present(self, result: Dependence) -> Iterator[Part]:
        for name, proximity in result.proximity.items():
            yield from proximity_parts(proximity, name)


def _plan_proximity(planner: Planner) -> None:
    config = planner.config
    data = config.data or _subjects_demos(planner)
    if data is None:
        if planner.has_policy:
            planner.skip(
                "How near the policy's own demos start is not known. Give them as data.path."
            )
        return
    if "bridge" in planner.protocol.setup:
        raise InputError("A bridged benchmark's demos cannot be read. Leave out data.path.")
    subject = planner.add_subject() if planner.has_policy or config.data is None else None
    settings = {"data": data, "draws": None, "backbone": _DISTANCE_BACKBONE, "alpha": config.alpha}
    job = planner.job(ProximityConfig, "proximity", planner.subject, **settings)
    job.plan()
    purpose = "Measure how near the demos start to the test"
    planner.add(Step("proximity", purpose, job, [], follows=subject))


def _subjects_demos(planner: Planner) -> DataConfig | None:
    """The audit's own scripted demos are not measured: they are drawn independently by design."""
    if not planner.has_policy:
        data = planner.config.probe.data
        return data if data.path and not planner.why_no_probe() else None
    header = planner.checkpoint.header if planner.checkpoint else None
    if header is None or header.trained_on.source != SCRIPTED:
        return None
    if header.recipe["benchmark"]["name"] != planner.protocol.benchmark:
        return None
    recipe = header.recipe["data"]
    if recipe["demos"] is None:  # It trained on a whole store, and only the user knows its path.
        return None
    condition = header.trained_on.condition or recipe["condition"]
    return DataConfig.model_validate({**recipe, "path": None, "condition": condition})


def _plan_near_and_far(planner: Planner) -> None:
    conditions = {condition.name: condition for condition in planner.protocol.conditions}
    if NEAR not in conditions:
        planner.skip("This benchmark has no scripted demos beside its test starts to train on.")
        return
    if not planner.add_reference(scripted=True):
        return
    probe, layouts = planner.config.probe, conditions[NEAR].layouts or 1
    tested = planner.job(TrainConfig, "near", probe).plan()
    demos = (not probe.data.path and probe.data.demos) or _DEMOS_PER_LAYOUT * layouts
    demos = max(demos, min(layouts, tested.episodes_per_task))  # At least one for each test start.
    for name, condition, place in (("near", NEAR, "beside"), ("far", FAR, "far from")):
        offered = conditions.get(condition)
        if tasks := [task.name for task in tested.tasks if offered and offered.applies_to(task)]:
            changes = {"data": probe.data.scripted(condition, demos), "tasks": tasks}
            recipe = final_checkpoint_only(probe).model_copy(update=changes)
            purpose = f"Train on scripted demos {place} the test"
            planner.add_training(name, purpose, recipe, deferred=True)


def _describe_control(far: Seeds, near_seeds: list[Seeds]) -> str:
    """If the far policy has fewer tasks, the near ones are scored on those tasks too."""
    tasks, top = far.first.final.task_names, far.first.final.table.top_score
    text = f"Trained far from the test{which_recipe(far)}, it scores {describe_score(far, 'final')}"
    for near in near_seeds:
        if set(tasks) < set(near.first.final.task_names):
            score = format_score(_mean_on(near, tasks), top)
            text += (
                f"; on the same tasks, the one trained beside it{which_recipe(near)} scores {score}"
            )
    return f"{text}."


def _mean_on(seeds: Seeds, tasks: list[str]) -> float:
    return fmean(
        score
        for table in (training.final.table for training in seeds.finished)
        for task, score in zip(table.task, table.score.tolist(), strict=True)
        if str(table.tasks[task]) in tasks
    )


DIAGNOSTIC = DataSource()
