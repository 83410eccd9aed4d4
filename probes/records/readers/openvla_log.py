"""Reads the log of OpenVLA's and OpenVLA-OFT's `run_libero_eval.py`, from its file or a console."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from probes.envs import InputError
from probes.records.readers.sheet import Sheet
from probes.records.statuses import PENDING
from probes.records.tasks import normalised, suite_sentences

_ESCAPES = re.compile(r"\x1b\[[\d;?]*[A-Za-z]|\x1b\][^\x1b\a\n]*(?:\a|\x1b\\)")
# rich's log handler ends a message's first line with its source, and indents the other lines.
_SOURCE = re.compile(r"(?<!\S)\S+\.py:\d+$")
_LEVEL = re.compile(r"\b(DEBUG|INFO|WARNING|ERROR) ")


@dataclass
class _Task:
    suite: str | None
    sentence: str
    name: str  # LIBERO-90 has several tasks with one sentence.
    episodes: list[dict[str, Any]] = field(default_factory=list)
    is_closed: bool = False


def is_openvla_log(text: str) -> bool:
    if "Task: " not in text or "Starting episode" not in text:
        return False
    return bool(re.search(r"Starting episode \d+\.\.\.(\s|$)", _ESCAPES.sub("", text)))


def read_openvla_log(path: Path, text: str) -> Sheet:
    parser = _Parser(path)
    tasks = parser.parse(text)
    notes, is_cut = [], not tasks[-1].is_closed
    if is_cut:
        notes.append(_plan_the_rest(tasks))
    records = []
    for suite in dict.fromkeys(task.suite for task in tasks):
        of_suite = [task for task in tasks if task.suite == suite]
        size = len(suite_sentences(suite))
        if len(of_suite) < size:
            notes.append(f"it holds {len(of_suite)} of {suite}'s {size} tasks")
            is_cut |= parser.awaits_final_results
        numbers = _task_numbers(of_suite, size)
        if numbers is None:
            numbers = list(range(len(of_suite)))
            notes.append("its sentences are not known, so its tasks are numbered in their order")
        for task, number in zip(of_suite, numbers, strict=True):
            names = {"suite": suite, "task_id": number, "instruction": task.sentence}
            names["task"] = task.name if number is None else None
            records += [names | episode for episode in task.episodes]
    lines = np.array([record.pop("line") for record in records])
    sheet = Sheet.of_records(path, records)
    return replace(sheet, numbers=lines, unit="line", notes=notes, partial=is_cut)


class _Parser:
    """An outcome is the rise in the count of successes, as `Success:` repeats after an exception.

    The log's own counts must agree with its episodes, so that lost or broken lines are noticed.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._tasks: list[_Task] = []
        self._line = 0
        self.awaits_final_results = False
        self._begin_suite(None)

    def _begin_suite(self, suite: str | None) -> None:
        self._suite, self._episodes, self._successes = suite, 0, 0
        self._sentence: str | None = None
        self._stated_episodes: int | None = None
        self._playing: dict[str, Any] | None = None
        self._sentences: Counter[str] = Counter()

    def parse(self, text: str) -> list[_Task]:
        for self._line, message in _messages(text):
            if match := re.search(r"Task suite: (\w+)", message):
                self._begin_suite(match[1])
            elif match := re.search(r"\bTask: (.*)", message):
                self._sentence = match[1]
            elif match := re.search(r"Starting episode (\d{1,9})\.\.\.", message):
                self._start_episode(int(match[1]) - 1)
            elif self._playing and re.search(r"Caught exception: |Episode error: ", message):
                self._playing["error"] = True
            elif match := re.search(r"# episodes completed so far: (\d{1,9})", message):
                self._stated_episodes = int(match[1])
            elif match := re.search(r"# successes: (\d{1,9}) \((\d+\.?\d*)%", message):
                self._end_episode(int(match[1]), float(match[2]))
            elif re.search(r"Using (default )?initial states", message):
                self.awaits_final_results = True  # Only OpenVLA-OFT's log has either line.
            elif self._tasks and re.search(r"Current task success|Final results", message):
                self._require(not self._playing, "the episode before it has no outcome")
                self._tasks[-1].is_closed = True
                self.awaits_final_results &= "Final" not in message
        self._require(bool(self._tasks), "no episode has started")
        return self._tasks

    def _start_episode(self, number: int) -> None:
        self._require(not self._playing, "the episode before it has no outcome")
        if (sentence := self._sentence) is None:
            self._refuse("this episode has no task")
        if not self._episodes or not number or sentence != self._tasks[-1].sentence:
            known, plain = suite_sentences(self._suite), normalised(sentence)
            is_cut = plain not in known and any(whole.startswith(plain) for whole in known)
            self._require(not is_cut, f"the task {sentence!r} is cut short")
            self._sentences[sentence] += 1
            repeat = f" ({self._sentences[sentence]})" * (self._sentences[sentence] > 1)
            self._tasks.append(_Task(self._suite, sentence, sentence + repeat))
        self._playing = _pending(number, self._line)
        self._tasks[-1].episodes.append(self._playing)
        self._tasks[-1].is_closed = False

    def _end_episode(self, successes: int, percent: float) -> None:
        if self._playing is None:
            self._refuse("this outcome has no episode")
        self._episodes += 1
        success = successes - self._successes
        agrees = success in (0, 1) and self._stated_episodes in (None, self._episodes)
        agrees &= abs(percent - 100 * successes / self._episodes) <= 0.5
        self._require(agrees, "its counts do not follow from the lines before")
        self._playing.update(success=success, status="")
        self._playing, self._stated_episodes, self._successes = None, None, successes

    def _require(self, holds: bool, problem: str) -> None:
        if not holds:
            self._refuse(problem)

    def _refuse(self, problem: str) -> NoReturn:
        raise InputError(
            f"{self._path}, line {self._line}: {problem}, so lines of this OpenVLA log are missing "
            "or broken. Give the EVAL-*.txt file that the run wrote."
        )


def _messages(text: str) -> Iterator[tuple[int, str]]:
    """Each message with its first line's number, joined again if rich has wrapped it."""
    first, can_continue = 0, False
    parts: list[str] = []
    for number, line in enumerate(_ESCAPES.sub("", text).splitlines(), 1):
        words, sources = _SOURCE.subn("", line.strip())
        if not (can_continue and line.startswith(" " * 8) and not sources):
            yield first, " ".join(parts)
            first, parts, can_continue = number, [], bool(sources and _LEVEL.search(words))
        parts += words.split()
    yield first, " ".join(parts)


def _pending(number: int, line: int) -> dict[str, Any]:
    return {"episode": number, "success": "", "status": PENDING, "line": line}


def _plan_the_rest(tasks: list[_Task]) -> str:
    """Give the last task as many episodes as the one before it, and say where the log stops."""
    episodes = tasks[-1].episodes
    done = sum(episode["status"] != PENDING for episode in episodes)
    if len(tasks) == 1:
        return f"the log stops within its first task, after {done} of its episodes"
    planned = max(len(tasks[-2].episodes), len(episodes))
    last = episodes[-1]
    episodes += [
        _pending(last["episode"] + i + 1, last["line"]) for i in range(planned - len(episodes))
    ]
    return f"the log stops after {done} of the {planned} episodes of {tasks[-1].sentence!r}"


def _task_numbers(tasks: list[_Task], suite_size: int) -> list[int | None] | None:
    """The log has no numbers. None if the tasks' order is all that there is to go by."""
    known = suite_sentences(tasks[0].suite)
    sentences = [normalised(task.sentence) for task in tasks]
    if sentences == known[: len(sentences)]:
        return list(range(len(sentences)))
    if set(sentences) <= set(known):
        return [known.index(each) if known.count(each) == 1 else None for each in sentences]
    if len(tasks) == suite_size:
        return list(range(suite_size))
    return None if set(sentences).isdisjoint(suite_sentences("libero")) else [None] * len(tasks)
