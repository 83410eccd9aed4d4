"""Changes one input between the simulator and any kind of policy. Every key and shape is kept."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from probes.envs import Episode, InputError, Observation, Protocol
from probes.records.ablation import BLANK, CAMERA, PARAPHRASED, STATE, SWAPPED
from probes.system.text import as_plain_words

Fill = Literal["blank", "first"]


class NoParaphraseError(InputError):
    """A condition or an episode has a sentence of its own, which no plan could foresee."""


@dataclass(frozen=True)
class Ablation:
    """`fill` says what replaces a camera or the state: zeros, or the episode's first value.

    `choices` has each instruction's paraphrases, or for a swap the tasks to ask for in place of
    each task. Episodes take them in turn.
    """

    input: str
    fill: Fill | None = None
    choices: Mapping[str, Sequence[str]] = field(default_factory=dict)


class Ablator:
    """An ablation at work in one episode. Without one, it changes nothing."""

    def __init__(self, ablation: Ablation | None, protocol: Protocol, episode: Episode) -> None:
        self._ablation = ablation = ablation or Ablation("")
        self._protocol = protocol
        self._index = episode.index
        self._camera = next(
            (c for c in protocol.cameras if CAMERA + c.name == ablation.input), None
        )
        self._first: Any = None
        self._read: Sequence[str] = ()
        self.other_goal = self._choose(episode.task) if ablation.input == SWAPPED else None

    def cameras_to_render(self, read: Sequence[str]) -> list[str]:
        self._read = read
        is_blank = self._camera and self._ablation.fill == "blank"
        return [name for name in read if not (is_blank and CAMERA + name == self._ablation.input)]

    def observation(self, seen: Observation) -> Observation:
        if self._ablation.input == STATE:
            return replace(seen, proprioception=self._filled(seen.proprioception))
        if (camera := self._camera) and camera.name in self._read:
            unrendered = np.zeros((camera.height, camera.width, 3), np.uint8)
            frames = {**seen.images}
            frames[camera.name] = self._filled(frames.get(camera.name, unrendered))
            return replace(seen, images={name: frames[name] for name in self._read})
        if self.other_goal:
            return self._told(seen, self._protocol.task(self.other_goal).instruction)
        if self._ablation.input == PARAPHRASED:
            return self._told(seen, self._paraphrase(seen.instruction))
        return self._told(seen, "") if self._ablation.input == BLANK else seen

    def _told(self, seen: Observation, sentence: str) -> Observation:
        """A task's name is no instruction, so a policy that reads only that is left unaware."""
        key = sentence if self._protocol.task_key == "instruction" else seen.task_key
        return replace(seen, instruction=sentence, task_key=key)

    def _filled(self, values: Any) -> Any:
        """A copy, because a policy may write into what it is given."""
        if self._first is None:
            self._first = values if self._ablation.fill == "first" else np.zeros_like(values)
        return self._first.copy()

    def _paraphrase(self, instruction: str) -> str:
        if (key := as_plain_words(instruction)) not in self._ablation.choices:
            raise NoParaphraseError(
                f"An episode's instruction, {instruction!r}, has no paraphrase. Give "
                "paraphrases=FILE with a row for it, and another output folder."
            )
        return self._choose(key)

    def _choose(self, key: str) -> str:
        choices = self._ablation.choices[key]
        return choices[self._index % len(choices)]
