"""The statistics commands as functions. A keyword is a flag, as `score_column` is --score-column.

They go through the command's own parser, so the two accept and refuse the same input.
"""

import os
from argparse import Namespace
from collections.abc import Mapping, Sequence
from typing import Any

from probes.api.episodes import Episodes
from probes.api.result import Result
from probes.cli import flags as shared_flags
from probes.cli.arguments import parse_call
from probes.envs import InputError
from probes.records.readers import Source as ReadSource
from probes.records.readers import read_tables

Score = str | float  # As printed, such as "97.0±0.4" or "485/500". A float loses trailing zeros.
FilePath = str | os.PathLike[str]
Source = FilePath | Episodes


def claim(baseline: Score, score: Score, **flags: Any) -> Result:
    """What two published scores prove, as in `claim(97.0, 98.2, benchmark="libero_goal")`."""
    return _run(parse_call("claim", [], {"baseline": baseline, "score": score, **flags}))


def power(baseline: Score, score: Score | None = None, **flags: Any) -> Result:
    """How many episodes show a gain from `baseline` to `score`, or of `gap` points."""
    return _run(parse_call("power", [], {"baseline": baseline, "score": score, **flags}))


def leaderboard(path: FilePath, **flags: Any) -> Result:
    """A verdict on every row of a file of published scores. It needs `score_column` and a shape."""
    return _run(parse_call("leaderboard", [_typed(path)], flags))


def compare(baseline: Source, candidate: Source, **flags: Any) -> Result:
    """Whether the candidate is better, from their episodes."""
    arguments = parse_call("compare", [_typed(baseline), _typed(candidate)], flags)
    for side, given in (("baseline", baseline), ("candidate", candidate)):
        if isinstance(given, Episodes):
            setattr(arguments, side, given.only_table())
    return _run(arguments)


def rank(*sources: Source | Sequence[Source], **flags: Any) -> Result:
    """Many policies in order, and which of them cannot be told apart."""
    return _run(_with_paths("rank", sources, flags))


def select(*sources: Source | Sequence[Source], **flags: Any) -> Result:
    """The final, best and cross-fitted scores of a training folder, or of results in order."""
    return _run(_with_paths("select", sources, flags))


def load_results(path: FilePath, **flags: Any) -> Episodes:
    """The episodes of a run, of a training's final checkpoint, or of any tool's file."""
    arguments = parse_call("summary", [_typed(path)], flags)
    return Episodes(read_tables(arguments.path, shared_flags.read_options(arguments)))


def _with_paths(command: str, given: Sequence[Any], flags: Mapping[str, Any]) -> Namespace:
    sources = [s for each in given for s in (each if isinstance(each, list | tuple) else [each])]
    arguments = parse_call(command, [_typed(source) for source in sources], flags)
    paths: list[ReadSource] = []
    for source, path in zip(sources, arguments.paths, strict=True):
        paths += source.tables if isinstance(source, Episodes) else [path]
    arguments.paths = paths
    return arguments


def _typed(source: object) -> str:
    if isinstance(source, Episodes):
        return source.tables[0].source
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"A {type(source).__name__} is not a file of results. Save it, and give its path."
        )
    return os.fspath(source)


def _run(arguments: Namespace) -> Result:
    return Result(arguments.run(arguments))
