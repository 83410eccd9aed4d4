"""Having a model judge a labelled set, from the start or from wherever it stopped."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from probes.envs import InputError
from probes.judges import prices
from probes.judges.asking import Asker, Budget
from probes.judges.base import Model
from probes.judges.judging import Ledger, judge_folder
from probes.judges.prompt import FRAMES, PROMPT
from probes.judges.sets import LabelledSet
from probes.system.files import fingerprint, locked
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


def judge_set(labelled: LabelledSet, model: Model, options: JudgeOptions) -> dict[str, Any]:
    price = _find_price(labelled, model, options)
    most = DEFAULT_MAX_COST if options.max_cost is None else options.max_cost
    with ExitStack() as locks:
        ledgers = {}
        for approach in options.approaches:
            folder = judge_folder(labelled, options.name, approach)
            if not options.only_estimate:
                locks.enter_context(locked(folder))
            ledgers[approach] = Ledger(folder, labelled, _identify(model, options.name, approach))

        def spent(*but: Ledger) -> float:
            return sum(one.spent(price) for one in ledgers.values() if price and one not in but)

        estimates = [
            Asker(labelled, model, *one, Budget(price)).estimate() for one in ledgers.items()
        ]
        estimate = [sum(e[side] for e in estimates if e) for side in (0, 1)] if price else None
        if estimate and estimate[1]:
            log.info(
                "Estimate: $%.2f, or $%.2f with the longest replies. Cap: $%.2f.", *estimate, most
            )
        stopped_by = None
        for approach, ledger in ledgers.items():
            asker = Asker(labelled, model, approach, ledger, Budget(price, most - spent(ledger)))
            if asker.pending and not options.only_estimate and not stopped_by:
                model.open()
                ledger.begin()
                with progress_bar(approach, len(labelled.asked), "item", len(ledger.done)) as bar:
                    asker.run(options.concurrency, bar.update)
                stopped_by = asker.stopped_by
    judges = [_progress(labelled, approach, ledger) for approach, ledger in ledgers.items()]
    return {
        "model": options.name,
        "estimate": estimate,
        "spent": spent() if price else None,
        "complete": not any(judge["pending"] for judge in judges),
        "stopped_by": stopped_by,
        "judges": judges,
    }


def _identify(model: Model, name: str, approach: str) -> dict[str, Any]:
    frames = None if approach == "video" and model.takes_video else FRAMES[approach]
    asked = {"approach": approach, "frames": frames, "prompt": fingerprint(PROMPT)}
    return {"name": name, **model.describe(), **asked}


def _find_price(labelled: LabelledSet, model: Model, options: JudgeOptions) -> prices.Price | None:
    """The user's, else the set's, else the list price. The set's table then gets it."""
    described, path = model.describe(), labelled.folder / prices.FILE
    given = prices.read_prices(options.price_table) if options.price_table else {}
    with locked(labelled.folder, wait=True):
        table = prices.read_prices(path) if path.exists() else {}
        price = given.get(name := described["model"]) or table.get(name) or model.price
        if price and price != table.get(name) and not options.only_estimate:
            if name in table:
                log.warning("%s now has the price of %s that --prices gives.", path, name)
            prices.write_prices(path, table | {name: price})
    is_own_server = described["provider"] == "openai-compatible"
    if price is None and (options.max_cost is not None or not is_own_server):
        raise InputError(
            f"No price of {name} is known, so its spending cannot be capped. Give --prices a table "
            "of model, input and output, in US dollars for a million tokens."
        )
    return price


def _progress(labelled: LabelledSet, approach: str, ledger: Ledger) -> dict[str, Any]:
    pending = [item.id for item in labelled.asked if item.id not in ledger.done]
    failed = [
        {"item": name, "error": ledger.errors[name]} for name in pending if name in ledger.errors
    ]
    return {
        "approach": approach,
        "judged": len(ledger.done),
        "pending": len(pending),
        "failed": failed,
    }
