"""Make a frozen, labelled set of clips."""

from argparse import ArgumentParser, Namespace

from probes.cli.flags import between
from probes.cli.output import Output
from probes.judges.overrides import read_overrides
from probes.report.judges import set_parts
from probes.system.paths import expand_home


def add_flags(command: ArgumentParser) -> None:
    add, kinds = command.add_argument, ["truncate", "mismatch", "shuffle", "reverse"]
    sources = "LeRobot data sets, demo stores and run folders; or one ground_truth.json"
    add("sources", nargs="+", type=expand_home, metavar="SOURCE", help=sources)
    add("--output", type=expand_home, required=True, metavar="DIR")
    add("--episodes", type=between(1, 10**6), metavar="N", help="pairs per source; by default 50")
    negatives = f"any of {', '.join(kinds)}; by default all, or a run's real failures"
    add("--negatives", nargs="+", choices=kinds, metavar="KIND", help=negatives)
    add("--all", action="store_true", help="take every episode unchanged, for `judge rate`")
    add("--natural-length", action="store_true", help="keep every frame, at the recorded rate")
    add("--camera", metavar="NAME", help="by default the first that is not on the hand")
    add("--seed", type=between(0, 2**32), default=0, metavar="N")
    add("--overrides", type=expand_home, metavar="FILE", help="a table of item, task and label")
    add("--root", type=expand_home, metavar="DIR", help="where ground_truth.json's data sets are")


def run(arguments: Namespace) -> Output:
    from probes.workflows.judge_sets import Recipe, build_set

    recipe = Recipe(
        arguments.seed,
        arguments.episodes,
        arguments.negatives and list(dict.fromkeys(arguments.negatives)),
        arguments.all,
        arguments.natural_length,
        arguments.camera,
    )
    overrides = read_overrides(arguments.overrides)
    labelled = build_set(arguments.sources, arguments.output, recipe, overrides, arguments.root)
    summary = labelled.summarize()
    return Output(summary, list(set_parts(summary)))
