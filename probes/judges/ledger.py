"""One judge's folder within a set: its identity, a journal of its calls, and its verdicts."""

import re
import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, NonNegativeInt

from probes.envs import InputError
from probes.judges.prices import Price
from probes.judges.sets import Item, LabelledSet
from probes.system.files import fingerprint, read_record, require_unchanged, write_json
from probes.system.journal import append_row, prepare_to_append, read_rows

FORMAT = 1
FOLDER = "judges"
MANIFEST = "judge.json"
VERDICTS = "verdicts.jsonl"
CALLS = "calls.jsonl"


class JudgeRecord(BaseModel):
    """judge.json. `name` is the judge's name in scores, and `set` is the id of its set."""

    model_config = ConfigDict(extra="allow")

    format: int = FORMAT
    name: str
    model: str
    approach: str
    set: str


class Judged(BaseModel):
    """A verdict, which is final. Its tokens include those of earlier calls that were paid for."""

    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False)

    item: str
    predicted: bool | None
    confidence: float | None
    abstention: str | None
    rationale: str | None
    reply: str
    input_tokens: NonNegativeInt | None
    output_tokens: NonNegativeInt | None
    latency_s: float


class Call(BaseModel):
    """A line of calls.jsonl.

    `sent` is written before a call, with its largest expected tokens, so that a kill hides no
    spending. `settled` or `failed` follows, with the true tokens if they are known.
    """

    model_config = ConfigDict(frozen=True)

    item: str
    event: Literal["sent", "settled", "failed"]
    input_tokens: NonNegativeInt | None = None
    output_tokens: NonNegativeInt | None = None
    error: str | None = None


@dataclass(frozen=True)
class FailedItem:
    item: str
    error: str


@dataclass(frozen=True)
class Progress:
    approach: str
    judged: int
    pending: int
    failed: list[FailedItem]


@dataclass(frozen=True)
class JudgeRun:
    """The result of `judge run`. Costs are in US dollars, or None if the model has no price."""

    model: str
    estimate: tuple[float, float] | None  # For this command, with short and with longest replies.
    spent: float | None
    complete: bool
    stopped_by: str | None
    judges: list[Progress]


def judge_folder(labelled: LabelledSet, name: str, approach: str) -> Path:
    slug = re.sub(r"[^A-Za-z0-9.]+", "-", name)[-60:].strip("-.")
    return labelled.folder / FOLDER / f"{slug}-{approach}-{fingerprint(name)[:6]}"


def read_verdicts(folder: Path, labelled: LabelledSet) -> tuple[JudgeRecord, dict[str, Judged]]:
    record = read_record(folder / MANIFEST, JudgeRecord, FORMAT)
    if record.set != labelled.manifest.id:
        raise InputError(f"{folder} judged another set. Move it out of {labelled.folder}.")
    known, verdicts = {item.id for item in labelled.asked}, dict[str, Judged]()
    for line, row in read_rows(folder / VERDICTS, Judged):
        if row.item not in known or verdicts.setdefault(row.item, row) is not row:
            raise InputError(
                f"{folder / VERDICTS}, line {line}: {row.item} is not in the set, or has a verdict "
                "already. Restore the file from a copy."
            )
    return record, verdicts


class Ledger:
    """A judge's progress and spending. Thread-safe. To write, hold the lock and call `begin`."""

    def __init__(self, folder: Path, labelled: LabelledSet, identity: dict[str, Any]) -> None:
        self._folder = folder
        self._identity = JudgeRecord(set=labelled.manifest.id or "", **identity).model_dump()
        self._lock = threading.Lock()
        self.done: set[str] = set()
        self.errors: dict[str, str] = {}
        self.input_tokens: dict[str, int] = {}  # For each item, of its latest call.
        self._unsettled: dict[str, Call] = {}
        self._tokens = [0, 0]
        self._wasted: dict[str, list[int]] = defaultdict(lambda: [0, 0])
        self._revision = None
        if (folder / MANIFEST).exists():
            record, verdicts = read_verdicts(folder, labelled)
            require_unchanged(folder, record.model_dump(), self._identity)
            self.done, self._revision = set(verdicts), record.model_dump().get("revision")
            for _, call in read_rows(folder / CALLS, Call):
                self._count(call)

    def begin(self, revision: str | None) -> None:
        """A model's `revision` on the hub is known only once it has been opened."""
        if self._revision and self.done:
            require_unchanged(self._folder, {"revision": self._revision}, {"revision": revision})
        recorded = {"revision": revision} if revision else {}
        write_json(self._folder / MANIFEST, self._identity | recorded)
        prepare_to_append(self._folder / VERDICTS)
        prepare_to_append(self._folder / CALLS)

    def spent(self, price: Price) -> float:
        """In US dollars. A call whose tokens are unknown counts at the cost reserved for it."""
        return price.of(*self._tokens)

    def progress(self, pending: Sequence[Item]) -> Progress:
        failed = [FailedItem(i.id, self.errors[i.id]) for i in pending if i.id in self.errors]
        return Progress(self._identity["approach"], len(self.done), len(pending), failed)

    def add_call(self, call: Call) -> None:
        with self._lock:
            append_row(self._folder / CALLS, call)
            self._count(call)

    def add_verdict(self, verdict: Judged) -> None:
        """Write the verdict before settling its call, so that a kill cannot repeat the question."""
        tokens = verdict.model_dump(include={"input_tokens", "output_tokens"})
        with self._lock:
            wasted = zip(tokens.items(), self._wasted.pop(verdict.item, (0, 0)), strict=True)
            totals = {
                key: None if count is None else count + extra for (key, count), extra in wasted
            }
            append_row(self._folder / VERDICTS, verdict.model_copy(update=totals))
            self.done.add(verdict.item)
        self.add_call(Call(item=verdict.item, event="settled", **tokens))

    def _count(self, call: Call) -> None:
        if call.event == "failed":
            self.errors[call.item] = call.error or ""
        if call.event != "sent" and call.input_tokens:
            self.input_tokens[call.item] = call.input_tokens
        sent = None if call.event == "sent" else self._unsettled.pop(call.item, None)
        if call.event == "sent":
            self._unsettled[call.item] = call
        for side, key in enumerate(("input_tokens", "output_tokens")):
            if (amount := getattr(call, key)) is not None:
                self._tokens[side] += amount - (getattr(sent, key, 0) or 0)
                if call.event == "failed":
                    self._wasted[call.item][side] += amount
