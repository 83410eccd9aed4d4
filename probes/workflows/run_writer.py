"""Writing outcomes and their recordings into a run folder."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from probes.envs import Episode, InputError
from probes.records import run as run_files
from probes.records.actions import ActionWriter
from probes.records.interaction import Interaction, interaction_path
from probes.records.outcome import Fault, Outcome
from probes.records.run import Recordings
from probes.records.trace import Trace, trace_path
from probes.rollout.plan import Plan
from probes.rollout.play import Recording
from probes.rollout.scheduler import ResultWriter
from probes.system.files import replacing, write_json
from probes.system.journal import append_row, prepare_to_append
from probes.system.text import counted
from probes.workflows.filming import filmed_while_playing, store_video

_FIRST_EPISODES = 5


class RunWriter:
    """`before_first` is called before the first outcome is stored."""

    def __init__(
        self,
        folder: Path,
        plan: Plan,
        wanted: Recordings,
        bar: "tqdm[Any]",
        before_first: Callable[[], None],
    ) -> None:
        self._folder = folder
        self._protocol = plan.protocol
        self._wanted = wanted
        self._bar = bar
        self._before_first: Callable[[], None] | None = before_first
        self._with_video = set(filmed_while_playing(plan, wanted.videos))
        self._actions = ActionWriter(folder, [task.name for task in plan.tasks])
        prepare_to_append(folder / run_files.OUTCOMES)
        prepare_to_append(folder / run_files.FAULTS)

    def recording_for(self, episode: Episode) -> Recording:
        return Recording(
            actions=[],
            video=[] if episode in self._with_video else None,
            trace=Trace() if self._wanted.traces else None,
            interaction=Interaction() if self._wanted.interactions else None,
        )

    def add_outcome(self, outcome: Outcome, recording: Recording) -> None:
        if self._before_first:
            self._before_first()
            self._before_first = None
        # Every outcome has its actions. It is kept even if writing another recording fails.
        assert recording.actions is not None
        self._actions.add(*outcome.key, np.concatenate(recording.actions))
        append_row(self._folder / run_files.OUTCOMES, outcome)
        self._bar.update()
        if recording.trace:
            write_json(trace_path(self._folder, *outcome.key), recording.trace.model_dump())
        if recording.interaction:
            path = interaction_path(self._folder, *outcome.key)
            with replacing(path) as stream:
                stream.write(recording.interaction.model_dump_json().encode())
        store_video(self._folder, self._protocol, outcome, recording)

    def add_fault(self, fault: Fault) -> None:
        append_row(self._folder / run_files.FAULTS, fault)


class BrokenPolicyError(InputError):
    problem: str  # The policy's own error.


class BrokenPolicyGuard:
    """Stops a new run whose first episodes all end in an error before their first step.

    Their outcomes are held back, so that the same command works once the policy is mended.
    """

    def __init__(self, writer: ResultWriter, episodes: int) -> None:
        self._writer = writer
        self._limit = min(_FIRST_EPISODES, episodes)
        self._held: list[tuple[Outcome, Recording]] = []
        self._has_worked = False
        self.recording_for, self.add_fault = writer.recording_for, writer.add_fault

    def add_outcome(self, outcome: Outcome, recording: Recording) -> None:
        self._held.append((outcome, recording))
        self._has_worked |= outcome.status != "policy_error" or outcome.steps > 0
        while self._has_worked and self._held:
            self._writer.add_outcome(*self._held.pop(0))
        if len(self._held) >= self._limit:
            error = BrokenPolicyError(
                f"The policy failed before its first action in the first "
                f"{counted(self._limit, 'episode')}, so no outcome was stored. Mend it, and give "
                f"the same command again.\n{recording.traceback or outcome.error}"
            )
            error.problem = str(outcome.error)
            raise error
