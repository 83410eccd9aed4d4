"""Putting a set's items to a model: a few at a time, within a budget, and never one twice."""

import logging
import math
import random
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from probes.envs import InputError
from probes.judges.base import Answer, CallError, Model, Question
from probes.judges.clips import evenly, read_video
from probes.judges.judging import Call, Judged, Ledger
from probes.judges.prices import Price
from probes.judges.prompt import FRAMES, Verdict, parse_reply, write_prompt
from probes.judges.sets import Item, LabelledSet, clip_path

log = logging.getLogger(__name__)

MAX_TRIES = 6
MAX_PAID_TRIES = 3
MAX_FAILURES_IN_A_ROW = 5
FIRST_WAIT, _LONGEST_WAIT = 1.0, 120.0
_LONGEST_NAP = 0.2  # Between two looks at whether to stop.

_USUAL_OUTPUT_TOKENS = 100
_TOKENS_A_PICTURE = 300  # The least that the large providers charge for one, roughly.
_PIXELS_A_TOKEN = 600
_LONGEST_TEXT = 4000


@dataclass(frozen=True)
class Budget:
    """`most` is in US dollars. With no price, nothing can be counted against it."""

    price: Price | None
    most: float = math.inf


class Asker:
    def __init__(
        self, labelled: LabelledSet, model: Model, approach: str, ledger: Ledger, budget: Budget
    ) -> None:
        self._labelled = labelled
        self._model = model
        self._approach = approach
        self._ledger = ledger
        self._budget = budget
        self._native = approach == "video" and model.takes_video
        self._turn = threading.Condition()
        self._stop = threading.Event()
        self._in_flight = self._failures = 0
        self._not_before = 0.0
        # The most that true input tokens have been of our guess.
        known = [item for item in labelled.asked if item.id in ledger.input_tokens]
        surprises = (ledger.input_tokens[item.id] / self._guess_tokens(item) for item in known)
        self._surprise = max(surprises, default=None)
        self.stopped_by: str | None = None

    @property
    def pending(self) -> list[Item]:
        """Those that have failed go last, where they cannot stop the run before the rest."""
        left = [item for item in self._labelled.asked if item.id not in self._ledger.done]
        return sorted(left, key=lambda item: item.id in self._ledger.errors)

    def estimate(self) -> tuple[float, float] | None:
        """What the pending items will cost if replies are short, and if all use every token."""
        if (price := self._budget.price) is None:
            return None
        pending, most = self.pending, self._model.max_tokens
        asked = sum(map(self._expect_tokens, pending))
        short = min(most, _USUAL_OUTPUT_TOKENS)
        return price.of(asked, short * len(pending)), price.of(asked, most * len(pending))

    def run(self, concurrency: int, on_verdict: Callable[[], object]) -> None:
        waiting = deque(self.pending)

        def work() -> None:
            try:
                while not self._stop.is_set() and (item := _take(waiting)):
                    if self._judge(item):
                        on_verdict()
            except BaseException:
                self._stop.set()
                raise

        with ThreadPoolExecutor(concurrency, "judge") as threads:
            try:
                for worker in [threads.submit(work) for _ in range(concurrency)]:
                    worker.result()
            except KeyboardInterrupt:
                log.warning("Waiting for the calls under way, so as not to pay for them twice.")
                raise
            finally:
                self._stop.set()

    def _judge(self, item: Item) -> bool:
        try:
            question = self._question(item)
        except InputError as error:
            self._ledger.add_call(Call(item=item.id, event="failed", error=str(error)))
            return False
        paid = 0
        for tries in range(MAX_TRIES):
            if not self._reserve(item):
                return False
            try:
                self._ask(item, question)
            except CallError as error:
                paid += error.billed
                if not error.passing or paid == MAX_PAID_TRIES or tries + 1 == MAX_TRIES:
                    break
                # Everybody waits, as a rate limit is the whole account's.
                wait = FIRST_WAIT * 2**tries * random.uniform(1, 1.5)
                wait = min(wait if error.wait is None else error.wait, _LONGEST_WAIT)
                self._not_before = max(self._not_before, time.monotonic() + wait)
            else:
                self._failures = 0
                return True
            finally:
                with self._turn:
                    self._in_flight -= 1
                    self._turn.notify_all()
        log.warning("%s has no verdict. %s", item.id, self._ledger.errors[item.id])
        self._failures += 1
        if self._failures >= MAX_FAILURES_IN_A_ROW:
            self._halt(f"Stopped after {MAX_FAILURES_IN_A_ROW} items in a row had failed.")
        return False

    def _reserve(self, item: Item) -> bool:
        """Wait until a call may be sent, and enter the most that it should cost."""
        price = self._budget.price
        with self._turn:
            while not self._stop.is_set():
                most = self._model.max_tokens
                asked = self._expect_tokens(item)
                after = self._ledger.spent(price) + price.of(asked, most) if price else 0
                # Until one call has shown what pictures really cost, no second one joins it.
                blind = price and self._surprise is None and self._in_flight
                if (pause := self._not_before - time.monotonic()) > 0:
                    self._turn.wait(min(pause, _LONGEST_NAP))
                elif after <= self._budget.most and not blind:
                    call = Call(item=item.id, event="sent", input_tokens=asked, output_tokens=most)
                    self._ledger.add_call(call)
                    self._in_flight += 1
                    return True
                elif self._in_flight:  # It will mostly cost less than was set aside.
                    self._turn.wait()
                else:
                    self._halt("Another call could pass the cap. Raise --max-cost.")
        return False

    def _ask(self, item: Item, question: Question) -> None:
        began = time.monotonic()
        try:
            answer = self._model.answer(question)
        except (CallError, InputError) as error:
            tokens = None if isinstance(error, CallError) and error.billed else 0
            self._note_failure(item, str(error), Answer("", tokens, tokens))
            raise
        seen = (answer.input_tokens or 0) / self._guess_tokens(item)
        self._surprise = max(self._surprise or 0, seen)
        verdict = (
            Verdict(None, abstention="refused")
            if answer.refused
            else parse_reply(answer.text, answer.cut_off)
        )
        if verdict.abstention == "unparsed" and (answer.cut_off or not answer.text.strip()):
            problem = "ran out of tokens. Raise --max-tokens" if answer.cut_off else "was empty"
            self._note_failure(item, f"The reply {problem}.", answer)
            raise CallError(problem, passing=not answer.cut_off, billed=True)
        judged = Judged(
            item=item.id,
            predicted=verdict.success,
            confidence=verdict.confidence,
            abstention=verdict.abstention,
            rationale=verdict.rationale and _storable(verdict.rationale),
            reply=_storable(answer.text),
            input_tokens=answer.input_tokens,
            output_tokens=answer.output_tokens,
            latency_s=round(time.monotonic() - began, 3),
        )
        self._ledger.add_verdict(judged)

    def _note_failure(self, item: Item, error: str, paid: Answer) -> None:
        tokens = {"input_tokens": paid.input_tokens, "output_tokens": paid.output_tokens}
        self._ledger.add_call(Call(item=item.id, event="failed", error=_storable(error), **tokens))

    def _halt(self, reason: str) -> None:
        self.stopped_by = self.stopped_by or reason
        self._stop.set()

    def _positions(self, item: Item) -> Sequence[int]:
        return sorted(set(evenly(item.frames, FRAMES[self._approach])))

    def _question(self, item: Item) -> Question:
        path = clip_path(self._labelled.folder, item.clip)
        frames = read_video(path, self._positions(item))  # Also proves that a video is whole.
        if self._native:
            return Question(write_prompt(item.task, None), video=path)
        return Question(write_prompt(item.task, len(frames)), frames)

    def _expect_tokens(self, item: Item) -> int:
        return math.ceil(self._guess_tokens(item) * max(1, self._surprise or 1))

    def _guess_tokens(self, item: Item) -> int:
        words = len(write_prompt(item.task, None)) // 3
        if self._native:
            return words + math.ceil(item.frames / item.fps) * _TOKENS_A_PICTURE
        each = max(_TOKENS_A_PICTURE, item.height * item.width // _PIXELS_A_TOKEN)
        return words + len(self._positions(item)) * each


def _take(waiting: deque[Item]) -> Item | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


def _storable(text: str) -> str:
    return text[:_LONGEST_TEXT].encode(errors="replace").decode()
