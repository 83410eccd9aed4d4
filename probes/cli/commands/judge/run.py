"""Have a vision-language model judge a set."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from probes.cli.flags import between
from probes.cli.output import Output
from probes.judges.base import Model
from probes.judges.prompt import FRAMES
from probes.judges.sets import read_set
from probes.report.judges import run_parts
from probes.system.errors import MachineryError
from probes.system.paths import expand_home
from probes.system.text import counted


def add_flags(command: ArgumentParser) -> None:
    add = command.add_argument
    add("set", type=expand_home, metavar="SET")
    add("--model", required=True, metavar="NAME", help="as litellm or the server names it")
    where = command.add_mutually_exclusive_group()
    where.add_argument("--api-base", metavar="URL", help="an OpenAI-compatible server")
    where.add_argument("--local", action="store_true", help="run the model here, with transformers")
    add("--approach", nargs="+", choices=list(FRAMES), default=["keyframes"])
    add("--name", metavar="TEXT", help="the judge's name in scores; by default the model's")
    add("--estimate", action="store_true", help="show the cost, and call nothing")
    add("--max-cost", type=between(0.0, 1e6), metavar="USD", help="in total; by default 10")
    add("--concurrency", type=between(1, 64), default=4, metavar="N", help="by default 4")
    add("--max-tokens", type=between(1, 10**6), metavar="N", help="per reply")
    add("--timeout", type=between(0.1, 3600.0), default=120.0, metavar="SECONDS", help="per call")
    add("--device", type=_device, default="auto", metavar="NAME", help="auto, cpu or cuda:N")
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
    result = judge_set(read_set(arguments.set), _model(arguments), options)
    pending = sum(judge.pending for judge in result.judges)
    items = counted(pending, "item is", "items are")
    error = MachineryError(f"{result.stopped_by or 'Calls failed.'} {items} pending.")
    failed = pending and not arguments.estimate
    return Output(result, list(run_parts(result)), error=error if failed else None)


def _model(arguments: Namespace) -> Model:
    from probes.judges.hosted import HostedModel
    from probes.judges.local import LocalModel

    if arguments.local:
        return LocalModel(arguments.model, arguments.device, arguments.max_tokens)
    return HostedModel(arguments.model, arguments.api_base, arguments.max_tokens, arguments.timeout)


def _device(text: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", text):
        raise ArgumentTypeError("give auto, cpu or cuda:N")
    return text
