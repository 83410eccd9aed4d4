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

# Every clip gets this length, which then gives nothing away. 4 and 16 frames divide it evenly, and
# Gemini, which samples one frame a second, sees them all.
CLIP_FRAMES, CLIP_FPS = 31, 1.0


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
                for take, frames in (failure, success):
                    self.add(footage, take, frames, take.success)
                waiting.append(sides)
                added += 1

    def add_corrupted(
        self, footage: Footage, count: int, kinds: Sequence[str], tasks: Sequence[str]
    ) -> None:
        """Successes, each with a copy of the kind that has been used least and that will fail."""
        used: Counter[str] = Counter()
        successes = [take for take in footage.takes if take.success is not False]
        rounds = itertools.zip_longest(*self._by_task(successes))
        for take, frames in self._readable(filter(None, itertools.chain(*rounds))):
            for kind in sorted(kinds, key=used.__getitem__):
                if cut := negatives.corrupt(kind, frames, take.task, tasks, self._rng(take, kind)):
                    self.add(footage, take, frames, True)
                    self.add(footage, take, frames, False, kind, cut)
                    used[kind] += 1
                    break
            else:
                self.skip(take.id, f"No {' or '.join(kinds)} of it would clearly be a failure.")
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
    ) -> None:
        """Write a take's clip, or that of a copy of some `kind`."""
        cut = cut or Cut(range(len(frames)), take.task)
        order, fps = cut.order, footage.fps
        if not self._natural_length:
            order, fps = [order[i] for i in evenly(len(order), CLIP_FRAMES)], CLIP_FPS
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
            self.skip(take.id, str(error))
            return None
        return frames

    def skip(self, name: str, reason: str) -> None:
        self.skipped.append(Skipped(id=name, reason=reason))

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
