"""Choosing a set's items, and writing them one episode at a time."""

import itertools
import random
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from probes.data.frames import Frames
from probes.envs import InputError
from probes.judges import negatives
from probes.judges.clips import evenly, hash_frames, shrunk
from probes.judges.negatives import ClipPlan
from probes.judges.sets import Item, Skipped, clip_path
from probes.judges.sources import Episode, Source
from probes.records.video import write_video

# 4 and 16 frames are evenly spaced in a clip of 31. Gemini samples at 1 fps, so it sees them all.
MAX_FRAMES, CLIP_FPS = 31, 1.0


class Builder:
    """An item's random draws depend only on the seed and its id, not on the rest of the set."""

    def __init__(self, folder: Path, seed: int, natural_length: bool) -> None:
        self._folder = folder
        self._seed = seed
        self._natural_length = natural_length
        self.items: list[Item] = []
        self.skipped: list[Skipped] = []

    def add_all(self, source: Source) -> None:
        """Add every episode unchanged. Those that no simulator has labelled stay unlabelled."""
        for episode, frames in self._readable(source.episodes):
            self.add(source, episode, frames, episode.success)

    def add_real(self, source: Source, count: int) -> None:
        """Add pairs of a real failure and a success of one task, so the text reveals no label."""
        tasks = deque(
            [self._readable([e for e in episodes if e.success == label]) for label in (False, True)]
            for episodes in self._by_task([e for e in source.episodes if not e.excluded])
        )
        added = 0
        while tasks and added < count:
            failures, successes = tasks.popleft()
            if (failure := next(failures, None)) and (success := next(successes, None)):
                shorter = min(len(failure[1]), len(success[1]))
                for episode, frames in (failure, success):
                    self.add(source, episode, frames, episode.success, length=shorter)
                tasks.append([failures, successes])
                added += 1

    def add_corrupted(
        self, source: Source, count: int, kinds: Sequence[str], pool: Sequence[Episode]
    ) -> None:
        """Add successes, each with a copy corrupted in the least used way that makes it fail."""
        used: Counter[str] = Counter()
        texts = sorted({(other.recorded_task, other.task) for other in pool if other.task.strip()})
        successes = [episode for episode in source.episodes if episode.success is not False]
        rounds = itertools.zip_longest(*self._by_task(successes))
        for episode, frames in self._readable(filter(None, itertools.chain(*rounds))):
            # Compare recorded texts, because an override may word one task in two ways.
            tasks = [text for recorded, text in texts if recorded != episode.recorded_task]
            for kind in sorted(kinds, key=used.__getitem__):
                if plan := negatives.corrupt(
                    kind, frames, episode.task, tasks, self._rng(episode, kind)
                ):
                    self.add(source, episode, frames, True, length=len(plan.order))
                    self.add(source, episode, frames, False, kind, plan)
                    used[kind] += not episode.excluded
                    break
            else:
                self.skip(episode, f"No {' or '.join(kinds)} of it would clearly be a failure.")
            if used.total() == count:
                return

    def add(
        self,
        source: Source,
        episode: Episode,
        frames: Sequence[Frames],
        label: bool | None,
        kind: str | None = None,
        plan: ClipPlan | None = None,
        length: int = MAX_FRAMES,
    ) -> None:
        """Write an episode's clip, or the clip of a corrupted copy of some `kind`.

        Both clips of a pair get the same `length`, and neither repeats a frame. Otherwise the
        length or the repeats would reveal the label.
        """
        plan = plan or ClipPlan(range(len(frames)), episode.task)
        order, fps = plan.order, source.fps
        if not self._natural_length:
            kept = evenly(len(order), min(length, len(order), MAX_FRAMES))
            order, fps = [order[position] for position in kept], CLIP_FPS
        shown = [shrunk(frames[position]) for position in order]
        clip = hash_frames(shown, fps)
        if not clip_path(self._folder, clip).exists():
            write_video(clip_path(self._folder, clip), shown, fps)
        is_rollout = source.simulated or label is None
        self.items.append(
            Item(
                id=f"{episode.id}#{kind}" if kind else episode.id,
                dataset=source.name,
                group=episode.group or episode.id,
                task=plan.task,
                label=label,
                source="synthetic" if kind else "rollout" if is_rollout else "demo",
                failure_mode=kind or episode.failure_mode,
                clip=clip,
                frames=len(shown),
                source_frames=len(plan.order),
                fps=fps,
                height=shown[0].shape[0],
                width=shown[0].shape[1],
            )
        )

    def read(self, episode: Episode) -> Sequence[Frames] | None:
        """The frames, or None for an unusable episode, which is then listed as skipped."""
        try:
            frames = episode.read()
            if len(frames) < 2:
                raise InputError("It is empty: it has fewer than two frames.")
            if not episode.task.strip():
                raise InputError("It has no task text. Give one with --overrides.")
        except InputError as error:
            self.skip(episode, str(error))
            return None
        return frames

    def skip(self, episode: Episode, reason: str) -> None:
        self.skipped.append(Skipped(id=episode.id, label=episode.success, reason=reason))

    def _readable(self, episodes: Iterable[Episode]) -> Iterator[tuple[Episode, Sequence[Frames]]]:
        for episode in episodes:
            if (frames := self.read(episode)) is not None:
                yield episode, frames

    def _by_task(self, episodes: Sequence[Episode]) -> list[list[Episode]]:
        """The episodes grouped by task, with both the tasks and their episodes shuffled."""
        by_task = defaultdict(list)
        for episode in sorted(episodes, key=lambda episode: self._rng(episode, "order").random()):
            by_task[episode.task].append(episode)
        return list(by_task.values())

    def _rng(self, episode: Episode, purpose: str) -> random.Random:
        return random.Random(f"{self._seed} {episode.id} {purpose}")
