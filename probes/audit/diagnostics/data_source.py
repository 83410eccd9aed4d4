"""Data-source dependence: can a score be had by collecting demos beside the test starts?"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from probes.analysis.proximity import Proximity
from probes.audit.diagnostic import Check, Diagnostic
from probes.audit.evidence import Evidence
from probes.audit.near_demos import check_near, describe_far, finals_by_source
from probes.audit.plan import Planner, Step, final_checkpoint_only
from probes.data.config import DataConfig
from probes.envs import InputError
from probes.records import sweep as sweep_files
from probes.records.results import FAR, SCRIPTED, Results
from probes.report.document import Part, Plot
from probes.report.figures import score_axis
from probes.report.intervals import estimate_of, plot_estimates
from probes.report.proximity import describe_nearness, proximity_parts
from probes.stats.permutation import is_within
from probes.system.files import read_manifest
from probes.workflows.config import ProximityConfig, TrainConfig

NEAR = "jittered"

_DEMOS_PER_LAYOUT = 5  # As in the paper.
_DISTANCE_BACKBONE = "facebook/dinov2-small"


@dataclass(frozen=True)
class Dependence:
    """`alpha` is the level of each test that can flag. `near` has the checks of the near demos."""

    alpha: float
    near: list[Check]
    far: list[str]
    proximity: dict[str, Proximity]
    finals: list[tuple[str, Results]]  # Each with where its demos start.


class DataSource(Diagnostic[Dependence]):
    title = "Data-source dependence"
    question = "Can a higher score be had by training on demos that start beside the test's starts?"
    rule = (
        "Flagged if demos beside the test score significantly higher than as many independent "
        "ones, or if a policy's demos start significantly nearer to the test than independent "
        "draws; these tests share alpha = {alpha:g}. Cleared if that gain is shown to be below "
        "{tolerance:g} points, with a score of at least twice that."
    )
    shows = "A flag shows that a score, by itself, does not prove generalisation to other starts."
    does_not_show = (
        "It does not show that any policy lacks it. Nearness is measured on first frames alone."
    )
    needs = "No policy was trained beside the test, and no training data were measured."
    outputs = ("proximity", "sources")

    def plan(self, planner: Planner) -> None:
        _plan_proximity(planner)
        _plan_near_and_far(planner)

    def measure(self, evidence: Evidence) -> Dependence:
        near = evidence.trained_as("near")
        tests = len(near) + sum(each.p is not None for each in evidence.proximity.values())
        alpha = evidence.criteria.alpha / max(1, tests)
        checks = [check for seeds in near for check in check_near(evidence, seeds, alpha)]
        far = [describe_far(seeds, near) for seeds in evidence.trained_as("far") if seeds.finished]
        return Dependence(alpha, checks, far, evidence.proximity, finals_by_source(evidence))

    def conclude(self, result: Dependence) -> Iterator[Check | str]:
        yield from result.near
        has_finding = any(check.conclusion != "not_tested" for check in result.near)
        for name, proximity in result.proximity.items():
            text = describe_nearness(proximity, f"demos of {name}", result.alpha)
            text = " ".join([text, *proximity.notes])
            if proximity.p is not None and is_within(proximity.p, result.alpha):
                headline = (
                    "The policy's demos start nearer to the test than independent ones would, so "
                    "its score does not prove that it generalises to other starts."
                )
                yield Check(text, "flagged", headline=headline)
            elif has_finding:
                yield text
            elif proximity.p is None:
                yield Check(text, "not_tested")
            else:
                text += " Nearness can flag a score, but cannot clear one."
                headline = (
                    "The policy's demos are not shown to start nearer to the test than independent "
                    "ones would, but that cannot clear its score."
                )
                yield Check(text, "inconclusive", headline=headline)
        yield from result.far

    def present(self, result: Dependence) -> Iterator[Part]:
        if result.finals:
            top = result.finals[0][1].table.top_score
            rows = [estimate_of(final.table, place) for place, final in result.finals]
            caption = "One recipe, trained on scripted demos that start in different places."
            draw = partial(plot_estimates, rows, top, score_axis(top), [])
            yield Plot("sources", caption, draw, [final.name for _, final in result.finals])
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
    if planner.protocol.is_bridged:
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
    has_open_range = not conditions["official"].layouts  # A fixed grid has no independent starts.
    if not (planner.can_train(scripted=True) if has_open_range else planner.add_reference(True)):
        return
    probe, layouts = planner.config.probe, conditions[NEAR].layouts or 1
    tested = planner.job(TrainConfig, "near", probe).plan()
    demos = (not probe.data.path and probe.data.demos) or _DEMOS_PER_LAYOUT * layouts
    demos = max(demos, min(layouts, tested.episodes_per_task))  # At least one for each test start.
    sources = [("near", NEAR, "beside the test"), ("far", FAR, "far from the test")]
    if has_open_range and probe.data == probe.data.scripted("official", demos):
        planner.add_probe(deferred=True)
    elif has_open_range:
        sources.append(("independent", "official", "that are independent of the test"))
    for name, condition, place in sources:
        offered = conditions.get(condition)
        if tasks := [task.name for task in tested.tasks if offered and offered.applies_to(task)]:
            changes = {"data": probe.data.scripted(condition, demos), "tasks": tasks}
            recipe = final_checkpoint_only(probe).model_copy(update=changes)
            folder = _folder_for(planner, name, demos, tested.episodes_per_task)
            purpose = f"Train on scripted demos {place}"
            planner.add_training(folder, purpose, recipe, deferred=True, own_demos=True)


def _folder_for(planner: Planner, name: str, demos: int, episodes: int) -> str:
    """More test episodes can need more demos beside them, and so a new training."""
    manifest = planner.config.output / name / sweep_files.TRAINING_MANIFEST
    if not manifest.is_file() or demos > episodes:
        return name
    recipe = read_manifest(manifest, sweep_files.TRAINING_FORMAT)["recipe"]
    return name if recipe["data"]["demos"] >= demos else f"{name}_{demos}"


DIAGNOSTIC = DataSource()
