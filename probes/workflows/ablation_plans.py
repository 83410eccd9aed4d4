"""The run that changes one input: which tasks it has, or why there can be none."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from probes.analysis.drops import ONE_START
from probes.envs import InputError, Protocol, Task, find_benchmark
from probes.policies.ablation import Ablation
from probes.records.ablation import BLANK, CAMERA, PARAPHRASED, STATE, SWAPPED
from probes.records.readers.paraphrases import OURS, read_paraphrases
from probes.rollout.plan import Plan
from probes.system.text import as_plain_words, counted
from probes.workflows.config import AblateConfig
from probes.workflows.early_stopping import can_stop

# Why the policy cannot be given these tasks, or None if it can.
Objection = Callable[[Sequence[Task]], str | None]


class AblationPlans:
    """`plans` has the runs to make, and `not_run` the reason for each input that gets none."""

    def __init__(
        self, config: AblateConfig, unchanged: Plan, objection: Objection = lambda _: None
    ) -> None:
        self._config = config
        self._unchanged = unchanged
        self._objection = objection
        self._benchmark = find_benchmark(unchanged.protocol.benchmark)
        self.plans: dict[str, Plan] = {}
        self.not_run: dict[str, str] = {}
        self.notes: list[str] = []
        if not _has_two_starts(unchanged):
            raise InputError(ONE_START)
        planners = {BLANK: self._blank, PARAPHRASED: self._paraphrased, SWAPPED: self._swapped}
        for name in _choose_inputs(config, unchanged.protocol):
            planned = planners[name]() if name in planners else self._filled(name)
            if isinstance(planned, str):
                self.not_run[name] = planned
            else:
                self.plans[name] = planned
        if self.plans.keys() & planners.keys() and unchanged.protocol.task_key == "name":
            self.notes.append("The task's name, which a policy can read as task_key, is unchanged.")
        if self.plans.keys() & planners.keys() and not self._benchmark.has_instructions:
            self.notes.append("This benchmark has no instructions of its own. We wrote them.")

    @property
    def stoppable(self) -> list[str]:
        """The inputs whose runs may stop early. A swap's goals are compared on all its episodes."""
        return [name for name, plan in self.plans.items() if name != SWAPPED and can_stop(plan)]

    def _filled(self, name: str) -> Plan:
        return replace(self._unchanged, ablation=Ablation(name, self._config.fill))

    def _blank(self) -> Plan | str:
        told = [replace(task, instruction="") for task in self._unchanged.tasks]
        return self._objection(told) or replace(self._unchanged, ablation=Ablation(BLANK))

    def _paraphrased(self) -> Plan | str:
        """A chain needs a paraphrase of each subtask. A user's file may add a condition's own."""
        of_chain, path = list(self._benchmark.instructions), self._config.paraphrases
        if self._benchmark.perturbations and path is None:
            return (
                "This benchmark words its variants itself. Give paraphrases=FILE for those words."
            )
        said = {
            task: list(map(as_plain_words, of_chain if task.subtasks else [task.instruction]))
            for task in self._unchanged.tasks
        }
        choices = read_paraphrases(path or OURS)
        if path is None:  # The run records the list, and must resume after ours has grown.
            choices = {s: choices[s] for each in said.values() for s in each if s in choices}
        tasks = [task for task, sentences in said.items() if choices.keys() >= set(sentences)]
        if not tasks and path:
            lacking = next(s for each in said.values() for s in each if s not in choices)
            raise InputError(f"{path} covers none of the tasks. Add a row for {lacking!r}.")
        if not tasks:
            return "We have no paraphrases of these instructions. Give paraphrases=FILE."
        told = [replace(task, instruction=choices[said[task][0]][0]) for task in tasks]
        if objection := self._objection(told):
            return objection
        if path is None:
            self.notes.append("The paraphrases are model-written.")
        return self._on(tasks, Ablation(PARAPHRASED, choices=choices), "no paraphrase")

    def _swapped(self) -> Plan | str:
        plan, protocol = self._unchanged, self._unchanged.protocol
        if protocol.condition(plan.condition).overfitting == "distribution":
            return f"The starts of {plan.condition} are made for each scene's usual task."
        offered = {task: self._benchmark.other_goals.get(task.name, ()) for task in plan.tasks}
        names = dict.fromkeys(name for others in offered.values() for name in others)
        if not names:
            return "We know of no second goal in these scenes that can be asked for and judged."
        # As in the episodes, only the instruction changes.
        told = {n: replace(plan.tasks[0], instruction=protocol.task(n).instruction) for n in names}
        objections = {name: self._objection([task]) for name, task in told.items()}
        if all(objections.values()):
            return str(next(iter(objections.values())))
        choices = {
            task.name: taken
            for task, others in offered.items()
            if (taken := [name for name in others if not objections[name]])
        }
        tasks = [task for task in plan.tasks if task.name in choices]
        lack = "no second goal" + " that the policy accepts" * any(objections.values())
        return self._on(tasks, Ablation(SWAPPED, choices=choices), lack)

    def _on(self, tasks: Sequence[Task], ablation: Ablation, lack: str) -> Plan | str:
        plan = replace(self._unchanged, tasks=tuple(tasks), ablation=ablation)
        if left_out := len(self._unchanged.tasks) - len(tasks):
            reason = f"{counted(left_out, 'task has', 'tasks have')} {lack}"
            if not _has_two_starts(plan):
                return f"{reason}, which leaves one start."
            self.notes.append(
                f"{reason}, and {ablation.input} leaves {'that' if left_out == 1 else 'those'} out."
            )
        return plan


def _choose_inputs(config: AblateConfig, protocol: Protocol) -> list[str]:
    filled = [STATE] * bool(protocol.proprioception) + [CAMERA + c.name for c in protocol.cameras]
    offered = [BLANK, PARAPHRASED, SWAPPED, *filled]
    chosen = list(dict.fromkeys(config.inputs or offered))
    if unknown := [name for name in chosen if name not in offered]:
        raise InputError.unknown(f"input of {protocol.benchmark}", unknown[0], offered)
    if config.paraphrases and PARAPHRASED not in chosen:
        raise InputError(f"paraphrases is for {PARAPHRASED}. Add that to inputs, or leave it out.")
    if config.fill != "blank" and not set(chosen) & set(filled):
        raise InputError("fill is for the state or a camera. Add one to inputs, or leave it out.")
    return chosen


def _has_two_starts(plan: Plan) -> bool:
    repeats_one = plan.protocol.condition(plan.condition).layouts == 1
    return (len(plan.tasks) if repeats_one else plan.size) > 1
