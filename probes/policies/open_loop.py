"""A policy that reads nothing, and replays one training demo of its task."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from probes.data.samples import fingerprint_demos
from probes.data.store import ACTIONS, DemoStore, PlacedDemo
from probes.envs import InputError, Protocol, Task
from probes.policies.base import Policy, Reply, Request

# A demo ends at its first success, which may come a little later from another start.
_EXTRA_SECONDS = 1.0


class OpenLoopPolicy(Policy):
    """It holds the demo's last action for a second, and then gives up."""

    cameras = ()
    max_batch = 256

    def __init__(self, store: DemoStore, demos: Sequence[PlacedDemo]) -> None:
        source = store.manifest.source
        if source.get("disturbance") or source.get("push"):
            raise InputError(
                f"The demos in {store.folder} were disturbed, so their actions are not those that "
                "were executed. Give other demos, or leave out policy.data.path."
            )
        extra = round(_EXTRA_SECONDS * store.manifest.protocol["control_hz"])
        self._actions = {
            demo.task_key: np.pad(store.rows_of(demo, ACTIONS), [(0, extra), (0, 0)], "edge")
            for demo in demos
        }
        self._trained_on = {
            "source": source["kind"],
            "condition": source.get("condition"),
            "demos": len(demos),
            "fingerprint": fingerprint_demos(store, demos),
        }

    def act(self, requests: Sequence[Request]) -> Sequence[Reply]:
        return [self._reply(request) for request in requests]

    def check(self, protocol: Protocol, tasks: Sequence[Task]) -> None:
        keys = [protocol.key_of(task) for task in tasks]
        if self._actions.keys().isdisjoint(keys):
            raise InputError(f"Open loop has no demo for {keys[0]!r}. Leave that task out.")

    def describe(self) -> dict[str, Any]:
        return {"name": "open_loop", "trained_on": self._trained_on}

    def _reply(self, request: Request) -> Reply:
        """It has no demo for an instruction that a condition has changed."""
        actions = self._actions.get(request.observation.task_key)
        return Reply(give_up=True) if request.step or actions is None else Reply(actions)
