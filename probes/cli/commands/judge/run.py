"""Have a vision-language model judge a set."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from typing import Any

from probes.cli import flags
from probes.cli.output import Output
from probes.judges.base import Model
from probes.judges.sets import read_set
from probes.report.judges import name_some
from probes.system.errors import MachineryError
from probes.system.paths import expand_home


def add_flags(command: ArgumentParser) -> None:
    add = command.add_argument
    add("set", type=expand_home, metavar="SET")
    add("--model", required=True, metavar="NAME", help="as litellm or the server names it")
    where = command.add_mutually_exclusive_group()
    where.add_argument("--api-base", metavar="URL", help="of an OpenAI-compatible server")
    where.add_argument("--local", action="store_true", help="run it here, with transformers")
    approaches = ["keyframes", "video"]
    add("--approach", nargs="+", choices=approaches, default=approaches[:1])
    add("--name", metavar="TEXT", help="what scores call it; by default the model's name")
    add("--estimate", action="store_true", help="show the cost, and call nothing")
    add("--max-cost", type=flags.between(0.0, 1e6), metavar="USD", help="in all; by default 10")
    add("--concurrency", type=flags.between(1, 64), default=4, metavar="N", help="by default 4")
    add("--max-tokens", type=flags.between(1, 10**6), metavar="N", help="of a reply")
    add(
        "--timeout",
        type=flags.between(0.1, 3600.0),
        default=120.0,
        metavar="SECONDS",
        help="of a call",
    )
    add(
        "--device",
        type=_device,
        default="auto",
        metavar="NAME",
        help="for --local: auto, cpu or cuda:N",
    )
    add("--prices", type=expand_home, metavar="FILE", help="a table of model, input and output")


def run(arguments: Namespace) -> Output:
    from probes.workflows.judge import JudgeOptions, judge_set

    options = JudgeOptions(
        arguments.name or arguments.model,
        list(dict.fromkeys(arguments.approach)),
        1 if arguments.local else arguments.concurrency,
        arguments.max_cost,
        arguments.prices,
        arguments.estimate,
    )
    found = judge_set(read_set(arguments.set), _model(arguments), options)
    pending = sum(judge["pending"] for judge in found["judges"])
    error = MachineryError(f"{found['stopped_by'] or 'Calls failed.'} {pending} items are pending.")
    failed = pending and not arguments.estimate
    return Output(found, list(_describe(found)), error=error if failed else None)


def _model(arguments: Namespace) -> Model:
    from probes.judges.hosted import HostedModel
    from probes.judges.local import LocalModel

    if arguments.local:
        return LocalModel(arguments.model, arguments.device, arguments.max_tokens)
    return HostedModel(arguments.model, arguments.api_base, arguments.max_tokens, arguments.timeout)


def _describe(found: dict[str, Any]) -> Iterator[str]:
    for judge in found["judges"]:
        counts = f"{judge['judged']} judged, {judge['pending']} pending"
        yield f"{found['model']}, {judge['approach']}: {counts}"
        yield from name_some([(row["item"], row["error"]) for row in judge["failed"]], "Failed")
    if found["spent"] is None:
        yield "No price is known, so spending is neither counted nor capped."
    elif found["spent"] or found["estimate"][1]:
        low, high = map(_dollars, found["estimate"])
        yield f"Spent so far: {_dollars(found['spent'])}. This command's estimate: {low} to {high}."


def _dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 1 else f"${amount:.2g}"


def _device(text: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", text):
        raise ArgumentTypeError("give auto, cpu or cuda:N")
    return text
