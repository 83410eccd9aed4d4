"""The plan: the frozen list of episodes that a run consists of."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from probes.envs import Episode, InputError, Protocol, Task, find_benchmark
from probes.policies.ablation import Ablation
from probes.system.files import plain

MAX_EPISODES = 1_000_000


@dataclass(frozen=True)
class Plan:
    protocol: Protocol
    condition: str
    split: str
    tasks: tuple[Task, ...]
    episodes_per_task: int
    ablation: Ablation | None = None

    @cached_property
    def counts(self) -> dict[str, int]:
        """Each task's episodes. If tasks have unequal starts, `episodes_per_task` is their mean.

        Each task then plays the same share of its starts, so the plain mean estimates the whole's.
        """
        benchmark = find_benchmark(self.protocol.benchmark)
        if self.split != "test" or not (starts := benchmark.unequal_starts(self.condition)):
            return {task.name: self.episodes_per_task for task in self.tasks}
        share = self.episodes_per_task / _default_episodes(self.protocol, self.condition)
        return {task.name: max(1, round(share * starts[task.name])) for task in self.tasks}

    @property
    def is_even(self) -> bool:
        return set(self.counts.values()) == {self.episodes_per_task}

    @property
    def size(self) -> int:
        return sum(self.counts.values())

    @property
    def episodes(self) -> list[Episode]:
        """Task by task. Official episodes of one perturbation go together, to share its scene."""
        perturbations = find_benchmark(self.protocol.benchmark).perturbations
        episodes = []
        for task in self.tasks:
            indices = list(range(self.counts[task.name]))
            if perturbations and self.condition == "official":
                indices.sort(key=partial(perturbations.condition_of, task.name))
            episodes += [self.episode(task, index) for index in indices]
        return episodes

    @property
    def overrides(self) -> dict[str, Any]:
        """Every departure from the benchmark's official evaluation, under its config key."""
        protocol, overrides = self.protocol, {}
        for key, value in protocol.overrides.items():
            if key in protocol.settings:
                overrides[f"benchmark.settings.{key}"] = value
            elif key in (protocol.condition(self.condition).parameters or {}):
                overrides[f"benchmark.parameters.{key}"] = value
            elif key not in protocol.parameters:  # Other conditions' parameters do not apply.
                overrides[f"benchmark.{key}"] = value
        if self.condition != "official":
            overrides["condition"] = self.condition
        if self.split != "test":
            overrides["split"] = self.split
        if self.tasks != self.protocol.tasks:
            overrides["tasks"] = [self.protocol.tasks.index(task) for task in self.tasks]
        if self.episodes_per_task != _default_episodes(self.protocol, self.condition):
            overrides["episodes"] = self.episodes_per_task
        if self.ablation:
            overrides["ablation"] = self.ablation.input
        return overrides

    def episode(self, task: Task, index: int) -> Episode:
        protocol = self.protocol
        return Episode(
            protocol.benchmark, self.condition, self.split, task.name, index, protocol.seed
        )

    def describe(self) -> dict[str, Any]:
        """The plan as it is stored in `run.json` and `sweep.json`."""
        return {
            "benchmark": self.protocol.benchmark,
            "condition": self.condition,
            "split": self.split,
            "seed": self.protocol.seed,
            "episodes": {task: list(range(count)) for task, count in self.counts.items()},
            **({"ablation": plain(self.ablation)} if self.ablation else {}),
        }


def make_plan(
    protocol: Protocol,
    condition: str = "official",
    split: str = "test",
    tasks: Sequence[int | str] | None = None,
    episodes: int | None = None,
) -> Plan:
    """Plan `episodes` episodes of each task. Tasks are given by index or name, in any order."""
    benchmark, declared = find_benchmark(protocol.benchmark), protocol.condition(condition)
    benchmark.check_parameters(declared)
    if benchmark.perturbations and split != "test":
        if condition not in ("official", base := benchmark.base_condition):
            raise InputError(
                f"condition={condition} has only test starts. For the {split} split, give "
                f"condition={base}."
            )
        condition, declared = base, protocol.condition(base)
    starts = declared.test_starts
    offered = [task for task in protocol.tasks if declared.applies_to(task)]
    chosen = offered if tasks is None else [_find_task(protocol, task) for task in tasks]
    if unsupported := [task.name for task in chosen if task not in offered]:
        raise InputError(
            f"{unsupported[0]} has no condition {condition}. Choose from the tasks that have it, "
            f"with tasks={str([protocol.tasks.index(t) for t in offered]).replace(' ', '')}."
        )
    ordered = tuple(task for task in protocol.tasks if task in chosen)
    if len(ordered) < len(chosen):
        raise InputError(f"tasks={list(tasks or ())} names a task twice. Give each task once.")
    per_task = _default_episodes(protocol, condition) if episodes is None else episodes
    if split == "test" and starts is not None and per_task > starts:
        mean = " on average" * bool(benchmark.unequal_starts(condition))
        fresh = ", or draw new starts with condition=fresh" * (not benchmark.perturbations)
        raise InputError(
            f"{protocol.benchmark} has {starts} {condition} starts for each task{mean}, not "
            f"{per_task}. Ask for fewer episodes{fresh}."
        )
    if per_task * len(ordered) > MAX_EPISODES:
        raise InputError(
            f"{len(ordered)} tasks of {per_task:,} episodes are over the limit of "
            f"{MAX_EPISODES:,} episodes for one run. Ask for fewer."
        )
    return Plan(protocol, condition, split, ordered, per_task)


def _default_episodes(protocol: Protocol, condition: str) -> int:
    return protocol.condition(condition).episodes or protocol.episodes


def _find_task(protocol: Protocol, task: int | str) -> Task:
    if isinstance(task, str):
        return protocol.task(task)
    if not 0 <= task < len(protocol.tasks):
        raise InputError(
            f"{protocol.benchmark} has no task {task}. Use 0 to {len(protocol.tasks) - 1}; "
            f"`manipaudit list {protocol.benchmark}` shows them."
        )
    return protocol.tasks[task]
