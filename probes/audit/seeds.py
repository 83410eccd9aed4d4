"""Trainings that differ in their seed alone, and their scores' mean and spread."""

import json
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from probes.analysis.formatting import format_score, format_scored
from probes.envs import InputError
from probes.models.spec import ProbeConfig
from probes.records.results import SCRIPTED, Results, Role, Training
from probes.records.seeds import stack_seeds
from probes.records.summary import summarize_table
from probes.system.files import fingerprint, flatten
from probes.system.text import counted

KINDS = ("final", "best", "cross_fitted")

# The paper's recipes tie the simulator's seed to the training's.
_SEEDS = ("seed", "benchmark.seed", "simulator seed", "rendering device")


@dataclass(frozen=True)
class Spread:
    mean: float
    sd: float | None


@dataclass(frozen=True)
class SeedsSummary:
    benchmark: str | None
    role: Role
    settings: str
    seeds: list[str]
    unfinished: list[str]
    final: Spread | None
    best: Spread | None
    cross_fitted: Spread | None


@dataclass(frozen=True)
class Seeds:
    """One recipe's trainings. `settings` tells it from other recipes with the same role."""

    finished: list[Training]
    unfinished: list[Training]
    settings: str

    @property
    def first(self) -> Training:
        return [*self.finished, *self.unfinished][0]

    @property
    def role(self) -> Role:
        return self.first.role

    def score(self, kind: str) -> Spread | None:
        """The mean and sd of one of `KINDS`, if every finished seed has that score."""
        scored = [getattr(training.summary, kind) for training in self.finished]
        if not scored or None in scored:
            return None
        scores = [each.score for each in scored]
        return Spread(statistics.fmean(scores), statistics.stdev(scores) if scores[1:] else None)

    def stacked_finals(self) -> Results:
        """The final checkpoints of the finished seeds, as one table."""
        first, *others = (training.final for training in self.finished)
        if not others:
            return first
        name = f"{self.first.name} and {len(others)} more seed{'s' * (len(others) > 1)}"
        return Results(stack_seeds([each.table for each in (first, *others)], name), first.run)

    def summarize(self) -> SeedsSummary:
        return SeedsSummary(
            self.first.benchmark,
            self.role,
            self.settings,
            [training.name for training in self.finished],
            [training.name for training in self.unfinished],
            *(self.score(kind) for kind in KINDS),
        )


def group_seeds(trainings: Sequence[Training]) -> list[Seeds]:
    """A training that has no evaluation yet joins the first group with its recipe."""
    groups: dict[tuple[str, str], list[Training]] = defaultdict(list)
    for training in sorted(trainings, key=lambda training: not training.checkpoints):
        recipe = fingerprint(_recipe(training)) if training.recipe else training.name
        key = recipe, fingerprint(_evaluation(training))
        if not training.checkpoints:
            key = next((other for other in groups if other[0] == recipe), key)
        groups[key].append(training)
    firsts = [group[0] for group in groups.values()]
    return [
        Seeds(
            _each_seed_once([training for training in group if training.is_finished]),
            [training for training in group if not training.is_finished],
            _tell_apart(group[0], [other for other in firsts if other.role == group[0].role]),
        )
        for group in groups.values()
    ]


def describe_score(results: Results) -> str:
    summary = summarize_table(results.table)
    scored = format_scored(summary.score, summary.interval, summary.top_score)
    return f"{scored} on {counted(summary.episodes, 'episode')}"


def describe_seeds(seeds: Seeds) -> str:
    """The score of a recipe's final checkpoints."""
    spread, top = seeds.score("final"), seeds.first.final.table.top_score
    if spread is None or spread.sd is None:
        return describe_score(seeds.first.final)
    sd = format_score(spread.sd, top).removesuffix("%")
    return f"{format_score(spread.mean, top)} (sd {sd} over {len(seeds.finished)} seeds)"


def which_recipe(seeds: Seeds) -> str:
    return f" ({seeds.settings})" if seeds.settings else ""


def _recipe(training: Training) -> dict[str, Any]:
    settings = flatten(training.recipe or {"model": training.model})
    for key, field in ProbeConfig.model_fields.items():  # Newer keys are recorded only if changed.
        if not field.is_required():
            settings.setdefault(f"model.{key}", field.default)
    return {key: value for key, value in settings.items() if key not in _SEEDS}


def _evaluation(training: Training) -> dict[str, Any]:
    if not training.checkpoints:
        return {}
    table, demos = training.final.table, training.demos
    settings = {
        **table.settings,
        "condition": table.condition,
        "tested tasks": training.final.task_names,
        "episodes": len(table.task),
        # Scripted demos follow the simulator's seed.
        "demos": demos.get("condition" if demos.get("source") == SCRIPTED else "fingerprint"),
    }
    return {key: value for key, value in settings.items() if key not in _SEEDS}


def _each_seed_once(trainings: list[Training]) -> list[Training]:
    seen: dict[str, Training] = {}
    for training in trainings:
        seed = str((training.recipe or {}).get("seed"))
        if (earlier := seen.setdefault(seed, training)) is not training:
            raise InputError(
                f"{earlier.name} and {training.name} are both seed {seed} of one recipe, and would "
                "be counted as two seeds. Give one of them."
            )
    return trainings


def _tell_apart(training: Training, peers: Sequence[Training]) -> str:
    if len(peers) < 2:
        return ""
    mine, *others = ({**_recipe(each), **_evaluation(each)} for each in (training, *peers))
    differing = {
        key: json.dumps(value, separators=(",", ":"))
        for key, value in mine.items()
        if any(other.get(key, value) != value for other in others)
    }
    shown = [f"{key}={text:.40}" for key, text in differing.items()]
    return " ".join(shown[:3]) + (" ..." if shown[3:] else "") or training.name
