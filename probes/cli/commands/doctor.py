"""Check which devices, renderers and simulators work."""

from argparse import ArgumentParser, Namespace
from collections import defaultdict
from typing import TYPE_CHECKING

from probes.cli import jobs
from probes.cli.output import Output
from probes.envs import InputError
from probes.report.document import Listing
from probes.workflows.config import DoctorConfig

if TYPE_CHECKING:
    from probes.workflows.doctor import Examination

_ANSWERS = {True: "yes", False: "no", None: "not tested"}


def add_flags(command: ArgumentParser) -> None:
    command.add_argument("--benchmark", metavar="NAME", help="check it alone, and its adapter too")
    command.add_argument("--python", metavar="PATH", help="the interpreter that has its simulator")
    jobs.add_settings(command)


def run(arguments: Namespace) -> Output:
    from probes.workflows.doctor import examine_all, examine_one

    if arguments.python:
        arguments.overrides.insert(0, f"benchmark.python={arguments.python}")
    if arguments.benchmark is not None:
        arguments.overrides.insert(0, f"benchmark={arguments.benchmark}")
        return jobs.run_job(DoctorConfig, arguments, lambda config: _present(examine_one(config)))
    if arguments.overrides or arguments.cfg or arguments.resolve or arguments.config_dir:
        raise InputError("--python and settings are for one benchmark. Give --benchmark NAME too.")
    return _present(examine_all())


def _present(result: "Examination") -> Output:
    subjects = defaultdict(list)
    for check in result.checks:
        subjects[check.option, _ANSWERS[check.works], check.detail].append(check.subject)
    checks = [("\n".join(names), *finding) for finding, names in subjects.items()]
    rules = [(rule.rule, _ANSWERS[rule.holds], rule.detail) for rule in result.conformance or ()]
    problem = "Some benchmarks cannot run, or are not to be trusted: see above."
    parts = (
        Listing("checks", "", ["Checked", "With", "Works", ""], checks),
        Listing("conformance", "", ["The adapter", "Holds", ""], rules),
        "Ready to run." if result.healthy else problem,
    )
    return Output(result, parts, succeeded=result.healthy)
