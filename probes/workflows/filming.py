"""Choosing the episodes of a run to film, and filming them from their stored actions."""

import itertools
import logging
from collections.abc import Sequence
from pathlib import Path

from probes.envs import Episode, Protocol, video_stride
from probes.policies.replay import ReplayPolicy
from probes.records.actions import read_actions
from probes.records.outcome import Fault, Outcome
from probes.records.run import Run, video_path
from probes.records.video import write_video
from probes.rollout.engine import Engine
from probes.rollout.plan import Plan
from probes.rollout.play import Recording
from probes.system.text import counted

log = logging.getLogger(__name__)


def filmed_while_playing(plan: Plan, count: int) -> list[Episode]:
    """Every episode if all are wanted, or a bridged simulator's first, which may not replay."""
    if count < plan.size and not plan.protocol.is_bridged:
        return []
    return sorted(plan.episodes, key=lambda episode: episode.index)[:count]


def choose_videos(run: Run, candidates: Sequence[Outcome], count: int) -> list[Outcome]:
    """What to film so that the run has `count` videos: failures and successes in turn."""
    top_score, tasks = run.record.protocol.top_score, list(run.record.plan.episodes)
    filmed = {key for key in run.outcomes if video_path(run.folder, *key).exists()}
    ordered = sorted(candidates, key=lambda o: (tasks.index(o.task), o.episode))
    failures = _tasks_in_turn([o for o in ordered if o.score < top_score])
    successes = _tasks_in_turn([o for o in ordered if o.score == top_score])
    unfilmed = [o for o in _in_turn([failures, successes]) if o.key not in filmed]
    return unfilmed[: max(0, count - len(filmed))]


def film_from_actions(engine: Engine, run: Run, plan: Plan, count: int) -> None:
    outcomes = list(run.outcomes.values())
    if not (wanted := len(choose_videos(run, outcomes, count))):
        return
    stored = read_actions(run.folder, list(run.record.plan.episodes))
    actions = {
        plan.episode(plan.protocol.task(outcome.task), outcome.episode): stored[outcome.key]
        for outcome in choose_videos(run, [o for o in outcomes if o.key in stored], count)
    }
    if lacking := wanted - len(actions):
        log.warning("%s kept no actions, and so cannot be filmed.", counted(lacking, "episode"))
    if actions:
        engine.run(list(actions), [ReplayPolicy(actions)], _VideoWriter(run, plan.protocol))


def store_video(folder: Path, protocol: Protocol, outcome: Outcome, recording: Recording) -> None:
    if recording.video:
        fps = protocol.control_hz / video_stride(protocol.control_hz)
        write_video(video_path(folder, *outcome.key), recording.video, fps)


def _tasks_in_turn(outcomes: Sequence[Outcome]) -> list[Outcome]:
    return _in_turn([list(group) for _, group in itertools.groupby(outcomes, lambda o: o.task)])


def _in_turn(groups: Sequence[Sequence[Outcome]]) -> list[Outcome]:
    return [outcome for turn in itertools.zip_longest(*groups) for outcome in turn if outcome]


class _VideoWriter:
    def __init__(self, run: Run, protocol: Protocol) -> None:
        self._run = run
        self._protocol = protocol

    def recording_for(self, episode: Episode) -> Recording:
        return Recording(video=[])

    def add_outcome(self, outcome: Outcome, recording: Recording) -> None:
        stored = self._run.outcomes[outcome.key]
        if (outcome.score, outcome.steps) == (stored.score, stored.steps):
            store_video(self._run.folder, self._protocol, outcome, recording)
        else:
            log.warning("%s episode %d now ends differently, and is not filmed.", *outcome.key)

    def add_fault(self, fault: Fault) -> None:
        """The scheduler has logged it, and it is no fault of the run."""
