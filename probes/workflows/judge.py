"""Runs a judge on a labelled set, resuming wherever it stopped."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from probes.envs import InputError
from probes.judges import prices
from probes.judges.asking import Asker
from probes.judges.base import Model
from probes.judges.ledger import JudgeRun, Ledger, judge_folder
from probes.judges.prompt import FRAMES, PROMPT
from probes.judges.sets import LabelledSet
from probes.system.files import fingerprint
from probes.system.locks import locked
from probes.system.progress import progress_bar

log = logging.getLogger(__name__)

DEFAULT_MAX_COST = 10.0


@dataclass(frozen=True)
class JudgeOptions:
    """`max_cost` covers all that this judge has spent on the set in these approaches."""

    name: str
    approaches: Sequence[str]
    concurrency: int
    max_cost: float | None = None
    price_table: Path | None = None
    only_estimate: bool = False


def judge_set(labelled: LabelledSet, model: Model, options: JudgeOptions) -> JudgeRun:
    price = _find_price(labelled, model, options)
    cap = DEFAULT_MAX_COST if options.max_cost is None else options.max_cost
    askers, estimate, stopped_by = [], None, None
    with ExitStack() as locks:
        for approach in options.approaches:
            folder = judge_folder(labelled, options.name, approach)
            if not options.only_estimate:
                locks.enter_context(locked(folder))
            ledger = Ledger(folder, labelled, _identify(model, options.name, approach))
            askers.append(Asker(labelled, model, approach, ledger, price))
        if price:
            lows, highs = zip(*(asker.estimate(price) for asker in askers), strict=True)
            estimate = sum(lows), sum(highs)
            if estimate[1]:
                message = "Estimate: $%.2f, or $%.2f with the longest replies. Cap: $%.2f."
                log.info(message, *estimate, cap)
        for asker in askers:
            if asker.pending and not options.only_estimate and not stopped_by:
                model.open()
                asker.ledger.begin(model.revision)
                spent_by_others = sum(other.spent for other in askers if other is not asker)
                done = len(asker.ledger.done)
                with progress_bar(asker.approach, len(labelled.asked), "item", done) as bar:
                    asker.run(options.concurrency, cap - spent_by_others, bar.update)
                stopped_by = asker.stopped_by
    spent = sum(asker.spent for asker in askers) if price else None
    complete = not any(asker.pending for asker in askers)
    progress = [asker.ledger.progress(asker.pending) for asker in askers]
    return JudgeRun(options.name, estimate, spent, complete, stopped_by, progress)


def _identify(model: Model, name: str, approach: str) -> dict[str, Any]:
    frames = None if approach == "video" and model.takes_video else FRAMES[approach]
    question = {"approach": approach, "frames": frames, "prompt": fingerprint(PROMPT)}
    return {"name": name, **model.describe(), **question}


def _find_price(labelled: LabelledSet, model: Model, options: JudgeOptions) -> prices.Price | None:
    """The price in --prices, else in the set's table, else the list price. The set records it."""
    identity, path = model.describe(), labelled.folder / prices.FILE
    supplied = prices.read_prices(options.price_table) if options.price_table else {}
    with locked(labelled.folder, wait=True):
        table = prices.read_prices(path) if path.exists() else {}
        price = supplied.get(name := identity["model"]) or table.get(name) or model.price
        if price and price != table.get(name) and not options.only_estimate:
            if name in table:
                log.warning("%s now has the price of %s that --prices gives.", path, name)
            prices.write_prices(path, table | {name: price})
    is_own_server = identity["provider"] == "openai-compatible"
    if price is None and (options.max_cost is not None or not is_own_server):
        raise InputError(
            f"No price of {name} is known, so its spending cannot be capped. Give --prices a table "
            "of model, input and output, in US dollars for a million tokens."
        )
    return price
