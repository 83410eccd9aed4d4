"""Collecting episodes' first observations through the rollout engine, without playing them."""

from collections.abc import Callable, Sequence

from probes.envs import Episode, Progress
from probes.policies.builtin import GiveUpPolicy
from probes.records.outcome import Fault, Outcome
from probes.rollout.engine import Engine
from probes.rollout.play import Recording
from probes.system.errors import MachineryError
from probes.system.progress import progress_bar


def look_at_starts(engine: Engine, episodes: Sequence[Episode], label: str) -> list[Progress]:
    """Each episode's start, with a frame from every camera. All must come from one plan."""
    with progress_bar(label, len(episodes), "start") as bar:
        ledger = _StartWriter(bar.update)
        engine.run(episodes, [GiveUpPolicy(cameras=None)], ledger)
    if missing := [e for e in episodes if (e.task, e.index) not in ledger.starts]:
        raise MachineryError(f"{missing[0]} could not be started after repeated faults.")
    return [ledger.starts[episode.task, episode.index] for episode in episodes]


class _StartWriter:
    def __init__(self, on_start: Callable[[], object]) -> None:
        self.starts: dict[tuple[str, int], Progress] = {}
        self._on_start = on_start

    def recording_for(self, episode: Episode) -> Recording:
        return Recording(first_observation=True)

    def add_outcome(self, outcome: Outcome, recording: Recording) -> None:
        assert recording.start is not None
        self.starts[outcome.key] = recording.start
        self._on_start()

    def add_fault(self, fault: Fault) -> None:
        """The scheduler has logged it."""
