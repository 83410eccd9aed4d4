"""A policy that executes the actions that a run has stored."""

from collections.abc import Mapping, Sequence

from probes.envs import Episode
from probes.policies.base import Policy, Reply, Request
from probes.records.actions import Actions

_CHUNK = 50  # So that a worker never holds the frames of a whole video.


class ReplayPolicy(Policy):
    """It knows an episode by its policy seed, and gives up where the stored actions end."""

    cameras = ()
    max_batch = 256

    def __init__(self, actions: Mapping[Episode, Actions]) -> None:
        self._actions = {episode.derive_seed("policy"): rows for episode, rows in actions.items()}

    def act(self, requests: Sequence[Request]) -> Sequence[Reply]:
        rests = (self._actions[request.seed][request.step :][:_CHUNK] for request in requests)
        return [Reply(rest) if len(rest) else Reply(give_up=True) for rest in rests]
