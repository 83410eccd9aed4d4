"""Choosing a set's items, and writing them one episode at a time."""

import itertools
import random
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from probes.data.readers.base import Frames
from probes.envs import InputError
from probes.judges import negatives
from probes.judges.clips import evenly, hash_frames, shrunk
from probes.judges.footage import Footage, Take
from probes.judges.negatives import Cut
from probes.judges.sets import Item, Skipped, clip_path
from probes.records.video import write_video

# 4 and 16 frames divide this evenly. Gemini, which samples one frame a second, sees them all.
MOST_FRAMES, CLIP_FPS = 31, 1.0


class Builder:
    """An item's draws follow from the seed and its own id, whatever else is in the set."""

    def __init__(self, folder: Path, seed: int, natural_length: bool) -> None:
        self._folder = folder
        self._seed = seed
        self._natural_length = natural_length
        self.items: list[Item] = []
        self.skipped: list[Skipped] = []

    def add_all(self, footage: Footage) -> None:
        """Every episode as it is. Those that no simulator has labelled stay unlabelled."""
        for take, frames in self._readable(footage.takes):
            self.add(footage, take, frames, take.success)

    def add_real(self, footage: Footage, count: int) -> None:
        """As many successes as failures of each task, so that the text alone tells nothing."""
        turns = (
            [iter([take for take in takes if take.success == won]) for won in (False, True)]
            for takes in self._by_task(footage.takes)
        )
        waiting, added = deque(turns), 0
        while waiting and added < count:
            sides = waiting.popleft()
            failure = next(self._readable(sides[0]), None)
            if failure and (success := next(self._readable(sides[1]), None)):
                shorter = min(len(failure[1]), len(success[1]))
                for take, frames in (failure, success):
                    self.add(footage, take, frames, take.success, length=shorter)
                waiting.append(sides)
                added += 1

    def add_corrupted(
        self, footage: Footage, count: int, kinds: Sequence[str], pool: Sequence[Take]
    ) -> None:
        """Successes, each with a copy of the kind that has been used least and that will fail."""
        used: Counter[str] = Counter()
        texts = sorted({(other.recorded_task, other.task) for other in pool if other.task.strip()})
        successes = [take for take in footage.takes if take.success is not False]
        rounds = itertools.zip_longest(*self._by_task(successes))
        for take, frames in self._readable(filter(None, itertools.chain(*rounds))):
            # By the recorded text, as an override may word one task in two ways.
            tasks = [text for recorded, text in texts if recorded != take.recorded_task]
            for kind in sorted(kinds, key=used.__getitem__):
                if cut := negatives.corrupt(kind, frames, take.task, tasks, self._rng(take, kind)):
                    self.add(footage, take, frames, True, length=len(cut.order))
                    self.add(footage, take, frames, False, kind, cut)
                    used[kind] += 1
                    break
            else:
                self.skip(take, f"No {' or '.join(kinds)} of it would clearly be a failure.")
            if used.total() == count:
                return

    def add(
        self,
        footage: Footage,
        take: Take,
        frames: Sequence[Frames],
        label: bool | None,
        kind: str | None = None,
        cut: Cut | None = None,
        length: int = MOST_FRAMES,
    ) -> None:
        """Write a take's clip, or that of a copy of some `kind`.

        The two clips of a pair get one `length`, and neither repeats a frame: both would tell.
        """
        cut = cut or Cut(range(len(frames)), take.task)
        order, fps = cut.order, footage.fps
        if not self._natural_length:
            kept = evenly(len(order), min(length, len(order), MOST_FRAMES))
            order, fps = [order[position] for position in kept], CLIP_FPS
        shown = [shrunk(frames[position]) for position in order]
        clip = hash_frames(shown, fps)
        if not clip_path(self._folder, clip).exists():
            write_video(clip_path(self._folder, clip), shown, fps)
        is_rollout = footage.simulated or label is None
        self.items.append(
            Item(
                id=f"{take.id}#{kind}" if kind else take.id,
                dataset=footage.name,
                group=take.group or take.id,
                task=cut.task,
                label=label,
                source="synthetic" if kind else "rollout" if is_rollout else "demo",
                failure_mode=kind or take.failure_mode,
                clip=clip,
                frames=len(shown),
                source_frames=len(cut.order),
                fps=fps,
                height=shown[0].shape[0],
                width=shown[0].shape[1],
            )
        )

    def read(self, take: Take) -> Sequence[Frames] | None:
        """None for an episode that is of no use, which is named among the skipped."""
        try:
            frames = take.read()
            if len(frames) < 2:
                raise InputError("It is empty: it has under two frames.")
            if not take.task.strip():
                raise InputError("It has no task text. Give one with --overrides.")
        except InputError as error:
            self.skip(take, str(error))
            return None
        return frames

    def skip(self, take: Take, reason: str) -> None:
        self.skipped.append(Skipped(id=take.id, label=take.success, reason=reason))

    def _readable(self, takes: Iterable[Take]) -> Iterator[tuple[Take, Sequence[Frames]]]:
        for take in takes:
            if (frames := self.read(take)) is not None:
                yield take, frames

    def _by_task(self, takes: Sequence[Take]) -> list[list[Take]]:
        """Each task's takes in a random order, and the tasks in one too."""
        by_task = defaultdict(list)
        for take in sorted(takes, key=lambda take: self._rng(take, "order").random()):
            by_task[take.task].append(take)
        return list(by_task.values())

    def _rng(self, take: Take, purpose: str) -> random.Random:
        return random.Random(f"{self._seed} {take.id} {purpose}")
