"""How far a policy's actions are from the demos', and which conversion brings them nearest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
import numpy.typing as npt

from probes.envs import Protocol, find_benchmark
from probes.policies.config import Form
from probes.policies.conversion import Chunk, Conversion, Converter
from probes.policies.replies import PolicyError
from probes.policies.rotations import width_of
from probes.stats.arrays import Floats

_GRIPPERS = ((-1.0, 1.0), (1.0, -1.0), (0.0, 1.0), (1.0, 0.0))
_USUAL_FACTORS = np.array(
    [0.001, 0.01, 0.02, 0.05, 0.1, 0.2, 0.25, 0.5, 1, 2, 4, 5, 10, 20, 50, 100, 1000]
)
_PENALTY = 1.05  # For each setting that is changed, so that the simplest explanation wins.
_LEAST_SPREAD = 0.05  # Of a value's range. A value that hardly varies must not decide the error.
_LARGEST_ERROR = 3  # Of one value, in standard deviations.
_OPPOSED = -0.5  # The correlation below which a value is taken to have the wrong sign.


@dataclass(frozen=True)
class Fit:
    """An `error` of 0 is the demos' own actions, and 1 is no nearer than their median action."""

    conversion: Conversion
    error: float

    def cost(self, given: Conversion) -> float:
        return self.error * _PENALTY ** len(self.conversion.changes_from(given))


class ActionFitter:
    """`wanted` has the demo's remaining actions at each frame, and `hands` the hand's position.

    The `replies` that the methods take are the policy's actions for those frames, unconverted.
    """

    def __init__(self, protocol: Protocol, wanted: Sequence[Chunk], hands: Floats) -> None:
        self._protocol = protocol
        self._space = space = protocol.action_space
        self._hand = find_benchmark(protocol.benchmark).hand
        self._wanted = wanted
        self._hands = hands
        self._first = np.array([actions[0] for actions in wanted], np.float64)
        least = np.nan_to_num(_LEAST_SPREAD * np.subtract(space.high, space.low), posinf=0)
        self._spread = np.maximum(self._first.std(axis=0), np.maximum(least, 1e-6))

    def measure(self, replies: Sequence[Chunk], conversion: Conversion) -> Fit:
        """The error is infinite if the replies cannot be executed under this conversion."""
        try:
            return Fit(conversion, float(self._error_by_position(replies, conversion).mean()))
        except PolicyError:
            return Fit(conversion, np.inf)

    def best_fit(self, replies: Sequence[Chunk], given: Conversion) -> Fit:
        """Change each of the action's settings in turn, where that is worth its penalty."""
        best = self.measure(replies, given)
        for vary in (self._rotations, self._grippers, self._scales, self._chunks):
            if np.isfinite(best.error) or vary == self._rotations:
                fits = [self.measure(replies, other) for other in vary(replies, best.conversion)]
                best = min([best, *fits], key=lambda fit: fit.cost(given))
        return best

    def _rotations(self, replies: Sequence[Chunk], conversion: Conversion) -> Iterator[Conversion]:
        if self._hand is None or self._hand.rotation is None or conversion.absolute:
            return
        width = replies[0].shape[1]
        scale = conversion.scale if len(conversion.scale or ()) == width else None
        for form in (None, *get_args(Form)):
            if width_of(form or self._hand.rotation) == width - self._space.width + 3:
                yield replace(conversion, rotation=form, scale=scale)

    def _grippers(self, replies: Sequence[Chunk], conversion: Conversion) -> Iterator[Conversion]:
        for gripper in self._space.grippers[:1]:
            ours = (gripper.opened, gripper.closed)
            for values in (ours, ours[::-1], *_GRIPPERS):
                yield replace(conversion, gripper=None if values == ours else values)

    def _scales(self, replies: Sequence[Chunk], conversion: Conversion) -> Iterator[Conversion]:
        """Magnitudes are matched. A regression would shrink any policy that is merely wrong."""
        moves = list(self._space.translations)
        if not moves or conversion.absolute:
            return
        turns = []
        if self._hand and self._hand.rotation and width_of(conversion.rotation or "euler") == 3:
            turns = [3, 4, 5]
        ours = np.array([chunk[0] for chunk in self._converted(replies, conversion)], np.float64)
        move_factor = _usual_factor(ours[:, moves], self._first[:, moves])
        turn_factor = _usual_factor(ours[:, turns], self._first[:, turns])
        for factor in dict.fromkeys((1.0, move_factor, turn_factor)):
            scale = np.array(conversion.scale or np.ones(replies[0].shape[1]), np.float64)
            scale[moves] *= move_factor
            scale[turns] *= factor
            for value in moves + turns:
                if _correlation(ours[:, value], self._first[:, value]) < _OPPOSED:
                    scale[value] *= -1
            factors = [float(f"{each:.6g}") for each in scale]
            yield replace(conversion, scale=None if set(factors) == {1} else factors)

    def _chunks(self, replies: Sequence[Chunk], conversion: Conversion) -> Iterator[Conversion]:
        """End the chunk where its error is halfway from the first action's to a constant's."""
        errors = self._error_by_position(replies, conversion)
        if errors[0] < 1 and (late := np.flatnonzero(errors > (1 + errors[0]) / 2)).size:
            yield replace(conversion, chunk=int(late[0]))

    def _converted(self, replies: Sequence[Chunk], conversion: Conversion) -> list[Chunk]:
        converter = Converter(replace(conversion, sticky_gripper=None), self._protocol)
        chunks = [converter.actions(reply) for reply in replies]
        if not conversion.absolute:
            return chunks
        # Only the simulator can turn a pose into an action. The first one's direction is known.
        actions = self._first.astype(np.float32)
        offsets = np.array([chunk[0, :3] for chunk in chunks]) - self._hands
        actions[:, :3] = offsets * _magnitude(actions[:, :3]) / max(_magnitude(offsets), 1e-9)
        actions[:, -1] = [chunk[0, -1] for chunk in chunks]
        return list(actions[:, None])

    def _error_by_position(self, replies: Sequence[Chunk], conversion: Conversion) -> Floats:
        """For each position in the chunk that at least a quarter of the frames reach."""
        chunks, median = self._converted(replies, conversion), np.median(self._first, axis=0)
        totals = np.zeros((3, max(map(len, chunks))))
        for chunk, wanted in zip(chunks, self._wanted, strict=True):
            steps = min(len(chunk), len(wanted))
            for row, gaps in enumerate([chunk[:steps] - wanted[:steps], median - wanted[:steps]]):
                distances = np.abs(gaps) / self._spread
                totals[row, :steps] += distances.clip(max=_LARGEST_ERROR).sum(axis=1)
            totals[2, :steps] += 1
        ours, constant, _ = totals[:, totals[2] >= len(chunks) / 4]
        return np.asarray(ours / np.maximum(constant, 1e-9))


def _usual_factor(ours: Floats, wanted: Floats) -> float:
    if not (_magnitude(ours) and _magnitude(wanted)):
        return 1.0
    gaps = np.abs(np.log(_USUAL_FACTORS * _magnitude(ours) / _magnitude(wanted)))
    return float(_USUAL_FACTORS[gaps.argmin()])


def _magnitude(values: npt.NDArray[np.floating]) -> float:
    return float(np.sqrt(np.mean(np.square(values)))) if values.size else 0.0


def _correlation(first: Floats, second: Floats) -> float:
    return float(np.corrcoef(first, second)[0, 1]) if first.std() and second.std() else 0.0
