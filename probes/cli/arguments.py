"""Every command's arguments. A command's code is named here, and imported only when it runs."""

import argparse
import re
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, NoReturn

from probes.cli import flags, judge_flags
from probes.system.paths import expand_home

_SIMULATOR_KEYS = """\
  benchmark=NAME      see `manipaudit list`
  benchmark.protocol=NAME     see `manipaudit list BENCHMARK`
  condition=NAME      how starts are drawn; see `manipaudit list BENCHMARK`
  tasks=[0,3]         by index or name; all by default
  workers=N           simulator processes; by default, what cores and memory allow
"""
_EVALUATION_KEYS = """\
  episodes=N          for each task
  split=NAME          test, validation or train
  exact=true          outcomes that do not depend on the workers
  videos=N            episodes to film
  traces=true         keep what `manipaudit diverge` needs
  interactions=true   keep what the policy saw and did
  method.name=TEXT    what to call the policy; also method.models and method.configuration
  device=NAME         auto, cpu or cuda:N
  cluster=auto        roll out on a running Ray cluster
"""
_OVERFIT_KEYS = """\
to run the conditions first, give eval's settings in place of the files, and:
  conditions=[A,B]    by default, all that test overfitting; see `manipaudit list BENCHMARK`
  run=DIR             a training folder, for its final checkpoint
"""
_JOBS = {
    "audit": (
        "run every diagnostic that applies to a benchmark, and to a policy, and write a report",
        """\
  output=DIR          where to write; the same command goes on from what is there
  checkpoint=FILE, run=DIR or policy=NAME     the policy under audit; by default, the probe
  data.path=PATH      that policy's training data
  baseline=PATH or claim.baseline=SCORE       what it is said to beat
  reference=SCORE     by default the highest published one, or else the expert's
  diagnostics=[A,B]   of shortcut, significance, overfitting and data_source
  probe.KEY=VALUE     a setting of train for its trainings, such as probe.experiment=NAME
  reuse=[DIR,DIR]     finished trainings that it need not repeat
  dry_run=true        only show the plan, with its episodes and its time
  episodes=N          for each task
"""
        + _SIMULATOR_KEYS,
    ),
    "train": (
        "collect demos, train the probe and evaluate its checkpoints",
        """\
  output=DIR          where to write; the same command goes on from what is there
  experiment=NAME     a recipe; see `manipaudit list`
  data.path=PATH      demos to read: a store, HDF5 files, a LeRobot folder or a hub name
  debug=quick         a toy-sized run
  seed=N              of the weights and the batches
  model.image=false, model.task_code=false    the two controls
"""
        + _SIMULATOR_KEYS
        + _EVALUATION_KEYS,
    ),
    "eval": (
        "evaluate a checkpoint, a training folder, a server, a class or a built-in policy",
        """\
  checkpoint=FILE, run=DIR or policy=NAME     what to evaluate; `manipaudit list` has the names
  policy.address=HOST:PORT or policy.target=MODULE:CLASS      where somebody else's policy is
  output=DIR          where to write; the same command goes on from what is there
  policy.chunk=N      actions executed for each observation
"""
        + _SIMULATOR_KEYS
        + _EVALUATION_KEYS,
    ),
    "collect": (
        "record a scripted expert's demos",
        """\
  output=DIR          where to write; by default, the cache that train reads
  data.demos=N        successful demos for each task
  data.stride=N       steps between two stored frames
"""
        + _SIMULATOR_KEYS,
    ),
    "serve": (
        "serve a checkpoint to other tools, or a benchmark's episodes to an agent",
        """\
  checkpoint=FILE or run=DIR      the probe to serve, with:
  policy=NAME         its dialect and conventions: openpi, vla_eval, openpi_libero and so on
  exact=true          actions that do not depend on the other clients
or else:
  benchmark=NAME output=DIR       the episodes to serve, with eval's settings and:
  timeout=SECONDS     that a client may take to answer
and for both:
  host=ADDRESS port=N     127.0.0.1 and 8000; off loopback, set MANIPAUDIT_TOKEN
""",
    ),
    "proximity": (
        "measure how near training demos start to the test episodes",
        """\
  data.path=PATH      the demos; or data=NAME for the scripted ones that train collects
  run=DIR             plot this run's success against the distance
  draws=N             independent starts for each task; by default as many as the demos
  output=DIR          where to write the result and its figure
"""
        + _SIMULATOR_KEYS,
    ),
}


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = build_parser()
    arguments, rest = parser.parse_known_args(argv)
    takes_overrides = isinstance(getattr(arguments, "overrides", None), list)
    if rest and (not takes_overrides or any(word.startswith("-") for word in rest)):
        hint = ". Write settings as key=value" if takes_overrides else ""
        parser.error(f"unrecognized arguments: {' '.join(rest)}{hint}")
    if takes_overrides:
        arguments.overrides += rest  # Those that follow a flag.
    if arguments.command == "overfit" and any(map(_is_setting, arguments.overrides)):
        usual = vars(parser.parse_args(["overfit", "PATH"]))
        for key in usual.keys() - {"overrides", "json", "plot"}:
            if vars(arguments)[key] != usual[key]:
                parser.error(f"--{key.replace('_', '-')} is for files of results, not for a run")
        arguments.run = "commands:overfit"
    return arguments


def _is_setting(word: str) -> bool:
    """A folder may be called `lr=0.1` too."""
    return bool(re.match(r"\+*[\w.]+=", word)) and not expand_home(word).exists()


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """One message, as for all other bad input, and no screen of usage before it."""
        self.exit(2, f"{self.prog}: {message}. See `{self.prog} --help`.\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="manipaudit", description="What does a manipulation benchmark's score prove?"
    )
    parser.add_argument("--version", action="version", version=version("manipaudit"))
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(
        name: str, run: str, summary: str, epilog: str = "", under: Any = subparsers
    ) -> argparse.ArgumentParser:
        command: argparse.ArgumentParser = under.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=epilog,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        command.add_argument("--json", action="store_true", help="print the result as JSON")
        command.set_defaults(run=run)
        return command

    for name, (summary, keys) in _JOBS.items():
        run = {"audit": "reports:audit", "eval": "commands:evaluate"}.get(name, f"commands:{name}")
        job = add(name, run, summary, f"common settings (docs/reference.md has all):\n{keys}")
        job.add_argument("overrides", nargs="*", metavar="key=value")
        if name in ("train", "eval"):
            job.add_argument(
                "--multirun",
                dest="run",
                action="store_const",
                const="commands:launch",
                default=run,
                help="a job for each of seed=0,1,2; on Slurm with hydra/launcher=submitit_slurm",
            )
    for run, (summary, add_flags) in flags.COMMANDS.items():
        name = run.partition(":")[2]
        add_flags(add(name, run, summary, _OVERFIT_KEYS if name == "overfit" else ""))
    judge = subparsers.add_parser("judge", help="audit the models that grade episodes")
    steps = judge.add_subparsers(required=True, metavar="STEP")
    for name, (summary, add_flags) in judge_flags.COMMANDS.items():
        add_flags(add(name, f"judge:{name}", summary, under=steps))
    listing = add(
        "list", "commands:listing", "list the benchmarks and recipes, or a benchmark's tasks"
    )
    listing.add_argument("benchmark", nargs="?", metavar="BENCHMARK")
    doctor = add("doctor", "commands:doctor", "check which devices, renderers and simulators work")
    doctor.add_argument("--benchmark", metavar="NAME", help="check it alone, and its adapter too")
    doctor.add_argument("overrides", nargs="*", metavar="key=value", help="as for eval")
    doctor.add_argument("--python", metavar="PATH", help="the interpreter that has its simulator")
    return parser
