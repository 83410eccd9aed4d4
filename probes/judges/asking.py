"""Asks a model about a set's items: concurrently, within a budget, and never twice."""

import logging
import math
import random
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from probes.envs import InputError
from probes.judges.base import Answer, CallError, Model, Question
from probes.judges.clips import evenly, read_video
from probes.judges.ledger import Call, Judged, Ledger
from probes.judges.prices import Price
from probes.judges.prompt import FRAMES, Verdict, parse_reply, write_prompt
from probes.judges.sets import Item, LabelledSet, clip_path

log = logging.getLogger(__name__)

MAX_TRIES = 6
MAX_PAID_TRIES = 3
MAX_FAILURES_IN_A_ROW = 5
FIRST_WAIT = 2.0  # The waits then add up to over a minute, after which most rate limits reset.
_MAX_WAIT = 120.0
_POLL_SECONDS = 0.2  # How often a waiting thread checks whether to stop.

_USUAL_OUTPUT_TOKENS = 100
_MIN_IMAGE_TOKENS = 300  # Roughly the least that the large providers charge for an image.
_PIXELS_PER_TOKEN = 600
_MAX_STORED_CHARACTERS = 4000


class Asker:
    def __init__(
        self,
        labelled: LabelledSet,
        model: Model,
        approach: str,
        ledger: Ledger,
        price: Price | None,
    ) -> None:
        self.approach = approach
        self.ledger = ledger
        self.stopped_by: str | None = None
        self._labelled = labelled
        self._model = model
        self._price = price
        self._max_cost = math.inf
        self._sends_video = approach == "video" and model.takes_video
        self._condition = threading.Condition()
        self._stop = threading.Event()
        self._in_flight = self._failures = 0
        self._not_before = 0.0
        # The largest ratio so far of true to guessed input tokens.
        known = [item for item in labelled.asked if item.id in ledger.input_tokens]
        ratios = (ledger.input_tokens[item.id] / self._guess_tokens(item) for item in known)
        self._token_ratio = max(ratios, default=None)

    @property
    def spent(self) -> float:
        """In US dollars. Without a price, nothing is counted."""
        return self.ledger.spent(self._price) if self._price else 0

    @property
    def pending(self) -> list[Item]:
        """Items without a verdict. Failed ones go last, so they cannot stop the run too early."""
        left = [item for item in self._labelled.asked if item.id not in self.ledger.done]
        return sorted(left, key=lambda item: item.id in self.ledger.errors)

    def estimate(self, price: Price) -> tuple[float, float]:
        """What the pending items will cost with short replies, and with the longest."""
        pending, longest = self.pending, self._model.max_tokens
        inputs, short = sum(map(self._expect_tokens, pending)), min(longest, _USUAL_OUTPUT_TOKENS)
        return price.of(inputs, short * len(pending)), price.of(inputs, longest * len(pending))

    def run(self, concurrency: int, max_cost: float, on_verdict: Callable[[], object]) -> None:
        """`max_cost` caps `spent`, which includes what earlier commands spent."""
        self._max_cost = max_cost

        def work(item: Item) -> None:
            try:
                if not self._stop.is_set() and self._judge(item):
                    on_verdict()
            except BaseException:
                self._stop.set()
                raise

        with ThreadPoolExecutor(concurrency, "judge") as threads:
            try:
                list(threads.map(work, self.pending))
            except KeyboardInterrupt:
                log.warning("Waiting for the calls under way, so as not to pay for them twice.")
                raise
            finally:
                self._stop.set()

    def _judge(self, item: Item) -> bool:
        try:
            question = self._question(item)
        except InputError as error:
            self.ledger.add_call(Call(item=item.id, event="failed", error=str(error)))
            return False
        paid = 0
        for tries in range(MAX_TRIES):
            if not self._reserve(item):
                return False
            try:
                self._ask(item, question)
            except CallError as error:
                paid += error.billed
                if not error.transient or paid == MAX_PAID_TRIES or tries + 1 == MAX_TRIES:
                    break
                # All threads wait, because a rate limit applies to the whole account.
                wait = FIRST_WAIT * 2**tries * random.uniform(1, 1.5)
                wait = wait if error.wait is None else error.wait
                if wait > _MAX_WAIT:
                    self._halt(f"The provider asks for a wait of {wait:,.0f} s.")
                self._not_before = max(self._not_before, time.monotonic() + wait)
            else:
                self._failures = 0
                return True
            finally:
                with self._condition:
                    self._in_flight -= 1
                    self._condition.notify_all()
        log.warning("%s has no verdict. %s", item.id, self.ledger.errors[item.id])
        self._failures += 1
        if self._failures >= MAX_FAILURES_IN_A_ROW:
            self._halt(f"Stopped after {MAX_FAILURES_IN_A_ROW} items in a row had failed.")
        return False

    def _reserve(self, item: Item) -> bool:
        """Wait until a call may be sent, and record its largest expected cost. False to stop."""
        price, outputs = self._price, self._model.max_tokens
        with self._condition:
            while not self._stop.is_set():
                inputs = self._expect_tokens(item)
                total = self.spent + price.of(inputs, outputs) if price else 0
                # Send one call at a time until a reply has shown what images really cost.
                awaits_first_cost = price and self._token_ratio is None and self._in_flight
                if (pause := self._not_before - time.monotonic()) > 0:
                    self._condition.wait(min(pause, _POLL_SECONDS))
                elif total <= self._max_cost and not awaits_first_cost:
                    self.ledger.add_call(
                        Call(item=item.id, event="sent", input_tokens=inputs, output_tokens=outputs)
                    )
                    self._in_flight += 1
                    return True
                elif self._in_flight:  # Those calls usually cost less than was reserved.
                    self._condition.wait()
                else:
                    self._halt("Another call could exceed the cap. Raise --max-cost.")
        return False

    def _ask(self, item: Item, question: Question) -> None:
        began = time.monotonic()
        try:
            answer = self._model.answer(question)
        except (CallError, InputError) as error:
            tokens = None if isinstance(error, CallError) and error.billed else 0
            with self._condition:
                self._note_failure(item, str(error), Answer("", tokens, tokens))
            raise
        latency = round(time.monotonic() - began, 3)
        with self._condition:  # No call may be reserved while this one's cost is half recorded.
            self._record(item, answer, latency)

    def _record(self, item: Item, answer: Answer, latency: float) -> None:
        ratio = (answer.input_tokens or 0) / self._guess_tokens(item)
        self._token_ratio = max(self._token_ratio or 0, ratio)
        verdict = (
            Verdict(None, abstention="refused")
            if answer.refused
            else parse_reply(answer.text, answer.cut_off)
        )
        if verdict.abstention == "unparsed" and (answer.cut_off or not answer.text.strip()):
            problem = "ran out of tokens. Raise --max-tokens" if answer.cut_off else "was empty"
            self._note_failure(item, f"The reply {problem}.", answer)
            raise CallError(problem, transient=not answer.cut_off, billed=True)
        judged = Judged(
            item=item.id,
            predicted=verdict.success,
            confidence=verdict.confidence,
            abstention=verdict.abstention,
            rationale=verdict.rationale and _storable(verdict.rationale),
            reply=_storable(answer.text),
            input_tokens=answer.input_tokens,
            output_tokens=answer.output_tokens,
            latency_s=latency,
        )
        self.ledger.add_verdict(judged)

    def _note_failure(self, item: Item, error: str, paid: Answer) -> None:
        tokens = {"input_tokens": paid.input_tokens, "output_tokens": paid.output_tokens}
        self.ledger.add_call(Call(item=item.id, event="failed", error=_storable(error), **tokens))

    def _halt(self, reason: str) -> None:
        self.stopped_by = self.stopped_by or reason
        self._stop.set()

    def _positions(self, item: Item) -> Sequence[int]:
        return sorted(set(evenly(item.frames, FRAMES[self.approach])))

    def _question(self, item: Item) -> Question:
        path = clip_path(self._labelled.folder, item.clip)
        frames = read_video(path, self._positions(item))  # Also checks that the file is intact.
        if self._sends_video:
            return Question(write_prompt(item.task, None), video=path)
        return Question(write_prompt(item.task, len(frames)), frames)

    def _expect_tokens(self, item: Item) -> int:
        return math.ceil(self._guess_tokens(item) * max(1, self._token_ratio or 1))

    def _guess_tokens(self, item: Item) -> int:
        text_tokens = len(write_prompt(item.task, None)) // 3
        if self._sends_video:
            return text_tokens + math.ceil(item.frames / item.fps) * _MIN_IMAGE_TOKENS
        per_image = max(_MIN_IMAGE_TOKENS, item.height * item.width // _PIXELS_PER_TOKEN)
        return text_tokens + len(self._positions(item)) * per_image


def _storable(text: str) -> str:
    return text[:_MAX_STORED_CHARACTERS].encode(errors="replace").decode()
