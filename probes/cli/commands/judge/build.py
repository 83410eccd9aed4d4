"""Make a frozen, labelled set of clips."""

from argparse import ArgumentParser, Namespace

from probes.cli import flags
from probes.cli.output import Output
from probes.judges.overrides import read_overrides
from probes.report.document import as_notes
from probes.report.judges import name_some
from probes.system.paths import expand_home


def add_flags(command: ArgumentParser) -> None:
    add = command.add_argument
    add(
        "sources",
        nargs="+",
        type=expand_home,
        metavar="SOURCE",
        help="LeRobot data sets, demo stores and run folders; or one ground_truth.json",
    )
    add("--output", type=expand_home, required=True, metavar="DIR")
    add(
        "--episodes",
        type=flags.between(1, 10**6),
        metavar="N",
        help="pairs from each; by default 50",
    )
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
    add("--seed", type=flags.between(0, 2**32), default=0, metavar="N")
    add("--overrides", type=expand_home, metavar="FILE", help="a table of item, task and label")
    add("--root", type=expand_home, metavar="DIR", help="holds ground_truth.json's data sets")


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
    built = build_set(
        arguments.sources, arguments.output, recipe, overrides, arguments.root
    ).summarize()
    kinds = ", ".join(f"{count} {kind or 'relabelled'}" for kind, count in built["kinds"].items())
    counts = (
        f"{built['items']} items in {built['path']}: {built['successes']} successes, "
        f"{built['failures']} failures{f' ({kinds})' if kinds else ''}, {built['unlabelled']} "
        f"unlabelled. {built['excluded']} more are excluded, and {len(built['skipped'])} skipped."
    )
    skipped = name_some([(row["id"], row["reason"]) for row in built["skipped"]], "Skipped")
    return Output(built, [counts, *skipped, *as_notes(built["notes"])])
