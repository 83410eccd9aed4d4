"""Which episode a worker plays next.

Building a scene is slow, so a worker stays on the same task where it can.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence

from probes.envs import Episode


class EpisodeQueue:
    """The episodes of one run that no worker has taken yet."""

    def __init__(self, episodes: Iterable[Episode]) -> None:
        self.by_task: dict[str, deque[Episode]] = {}
        for episode in episodes:
            self.put(episode)

    def __bool__(self) -> bool:
        return bool(self.by_task)

    def put(self, episode: Episode) -> None:
        self.by_task.setdefault(episode.task, deque()).append(episode)

    def take(self, task: str) -> Episode:
        episode = self.by_task[task].popleft()
        if not self.by_task[task]:
            del self.by_task[task]
        return episode


class TaskAffinity:
    """Remembers which tasks each worker has played, and so whose scenes it has built."""

    def __init__(self) -> None:
        self._tasks: dict[int, dict[str, None]] = defaultdict(dict)  # The most recent is last.

    def choose(self, slot: int, queues: Sequence[EpisodeQueue]) -> tuple[EpisodeQueue, Episode]:
        """Take an episode from the earliest queue with a task that this worker has built, or that
        no worker has. If there is none, join the task that has the fewest workers.
        """
        queue, task = self._find(slot, queues)
        self._tasks[slot].pop(task, None)
        self._tasks[slot][task] = None
        return queue, queue.take(task)

    def _find(self, slot: int, queues: Sequence[EpisodeQueue]) -> tuple[EpisodeQueue, str]:
        for queue in queues:
            for task in reversed(self._tasks[slot]):
                if task in queue.by_task:
                    return queue, task
            built = {task for tasks in self._tasks.values() for task in tasks}
            for task in queue.by_task:
                if task not in built:
                    return queue, task
        workers_on = Counter(next(reversed(tasks)) for tasks in self._tasks.values() if tasks)
        return queues[0], min(queues[0].by_task, key=workers_on.__getitem__)
