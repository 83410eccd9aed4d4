"""The flags of `judge` and its four commands."""

import re
from argparse import ArgumentParser, ArgumentTypeError

from probes.cli.flags import FIGURE, between
from probes.system.paths import expand_home


def _build(command: ArgumentParser) -> None:
    add = command.add_argument
    add(
        "sources",
        nargs="+",
        type=expand_home,
        metavar="SOURCE",
        help="LeRobot data sets, demo stores and run folders; or one ground_truth.json",
    )
    add("--output", type=expand_home, required=True, metavar="DIR")
    add("--episodes", type=between(1, 10**6), metavar="N", help="pairs from each; by default 50")
    add(
        "--negatives",
        nargs="+",
        choices=["truncate", "mismatch", "shuffle", "reverse"],
        metavar="KIND",
        help="of truncate, mismatch, shuffle and reverse; by default all, or a run's real failures",
    )
    add("--all", action="store_true", help="every episode as it is, for `judge rate`")
    add("--natural-length", action="store_true", help="keep every frame, at its own pace")
    add("--camera", metavar="NAME")
    add("--seed", type=between(0, 2**32), default=0, metavar="N")
    add("--overrides", type=expand_home, metavar="FILE", help="a table of item, task and label")
    add("--root", type=expand_home, metavar="DIR", help="holds ground_truth.json's data sets")


def _run(command: ArgumentParser) -> None:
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
    add("--max-cost", type=between(0.0, 1e6), metavar="USD", help="in all; by default 10")
    add("--concurrency", type=between(1, 64), default=4, metavar="N", help="by default 4")
    add("--max-tokens", type=between(1, 10**6), metavar="N", help="of a reply")
    add("--timeout", type=between(0.1, 3600.0), default=120.0, metavar="SECONDS", help="of a call")
    add(
        "--device",
        type=_device,
        default="auto",
        metavar="NAME",
        help="for --local: auto, cpu or cuda:N",
    )
    _add_prices(command)


def _score(command: ArgumentParser) -> None:
    add = command.add_argument
    add("path", type=expand_home, metavar="PATH", help="a set, or a file of verdicts")
    add("--compare", nargs=2, metavar="JUDGE", help="each as MODEL or MODEL:APPROACH")
    add("--overrides", type=expand_home, metavar="FILE", help="a table of item and label")
    add("--plot", type=FIGURE, metavar="FILE", help="draw cost against accuracy")
    _add_prices(command)


def _rate(command: ArgumentParser) -> None:
    add = command.add_argument
    add("path", type=expand_home, metavar="PATH", help="a set built with --all, or a file")
    truth = command.add_mutually_exclusive_group()
    truth.add_argument("--labels", type=expand_home, metavar="FILE", help="of a random few items")
    truth.add_argument(
        "--sample", type=between(2, 10**6), metavar="N", help="use only N of the known labels"
    )
    add("--seed", type=between(0, 2**32), default=0, metavar="N", help="of that sample")


def _device(text: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", text):
        raise ArgumentTypeError("give auto, cpu or cuda:N")
    return text


def _add_prices(command: ArgumentParser) -> None:
    command.add_argument(
        "--prices", type=expand_home, metavar="FILE", help="a table of model, input and output"
    )


COMMANDS = {
    "build": ("make a frozen, labelled set of clips", _build),
    "run": ("have a vision-language model judge a set", _run),
    "score": ("show how often judges are right, and what they cost", _score),
    "rate": ("estimate a policy's success rate from verdicts and a few true labels", _rate),
}
