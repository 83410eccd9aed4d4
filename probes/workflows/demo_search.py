"""Trying each way of giving a policy the demos' frames, to find where its actions fit best."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import get_args

import numpy as np

from probes.analysis.action_fit import ActionFitter, Fit
from probes.data.frames import Flip
from probes.envs import InputError, Protocol
from probes.policies.conversion import FRAME_SETTINGS, Chunk, Conversion, Converter
from probes.policies.replies import PolicyError
from probes.rollout.replica import Replica
from probes.system.progress import progress_bar
from probes.workflows.demo_frames import DemoFrame, ask

_USUAL_CROP = 0.9


class DemoSearch:
    """Asks the policy once for each way of giving it the frames, and keeps its replies."""

    def __init__(
        self, replica: Replica, frames: Sequence[DemoFrame], protocol: Protocol, given: Conversion
    ) -> None:
        self._replica = replica
        self._frames = frames
        self._protocol = protocol
        self._given = given
        hands = np.array([frame.observation.proprioception[:3] for frame in frames], np.float64)
        self._fitter = ActionFitter(protocol, [frame.actions for frame in frames], hands)
        self._replies: dict[tuple[object, ...], list[Chunk]] = {}
        try:
            replies = self._ask(given)
        except (PolicyError, TimeoutError) as error:
            problem = getattr(error, "traceback", None) or str(error) or "It took too long."
            raise InputError(f"The policy failed on a frame of the demos. {problem}") from error
        self.chunk_length = min(map(len, replies))
        self.notes = []
        if len({reply[0].tobytes() for reply in replies}) == 1:
            self.notes.append(
                "The policy gave the same first action for every frame. Check that it gets its "
                "weights and its inputs."
            )

    def measure(self, conversion: Conversion) -> Fit:
        return self._fitter.measure(self._ask(conversion), conversion)

    def fit_every_input(self) -> list[Fit]:
        inputs, fits = list(self._other_inputs()), []
        with progress_bar("Comparing with the demos", len(inputs), "setting") as bar:
            for conversion in inputs:
                fits += self._fit(conversion)
                bar.update()
        best = min(fits, key=lambda fit: fit.cost(self._given)).conversion
        if self._replica.policy.cameras not in ((), []):
            inputs_of_best = {name: getattr(best, name) for name in FRAME_SETTINGS}
            cropped = {**inputs_of_best, "crop": None if best.crop else _USUAL_CROP}
            fits += self._fit(replace(self._given, **cropped))
        return fits

    def _other_inputs(self) -> Iterator[Conversion]:
        if self._replica.policy.cameras in ((), []):
            yield self._given
            return
        pairs = itertools.combinations([camera.name for camera in self._protocol.cameras], 2)
        given = self._given.swap_cameras
        swaps = [None, *(given if given and {*given} == {*pair} else pair for pair in pairs)]
        for flip, bgr, swap in itertools.product(get_args(Flip), (False, True), swaps):
            yield replace(self._given, flip=flip, bgr=bgr, swap_cameras=swap)

    def _fit(self, conversion: Conversion) -> list[Fit]:
        """Nothing, if the policy refuses such frames, as it may another camera's size."""
        with suppress(PolicyError, TimeoutError):
            return [self._fitter.best_fit(self._ask(conversion), conversion)]
        return []

    def _ask(self, conversion: Conversion) -> list[Chunk]:
        key = tuple(getattr(conversion, name) for name in FRAME_SETTINGS)
        if key not in self._replies:
            converter = Converter(conversion, self._protocol)
            self._replies[key] = ask(self._replica, self._frames, converter)
        return self._replies[key]
