"""Finding out which devices, renderers and simulators work here."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace

from probes.envs import Benchmark, SetupError, all_benchmarks, find_benchmark
from probes.records.departures import stand_in_notes
from probes.rollout.engine import Engine
from probes.rollout.plan import make_plan
from probes.rollout.pool import PoolOptions
from probes.system.errors import MachineryError, one_line
from probes.workflows.config import DoctorConfig
from probes.workflows.conformance import Finding, check_conformance

_TIMEOUT_SECONDS = 600  # Some simulators compile their kernels at the first start.
_NOT_INSTALLED = "install"
_REINSTALL = "Reinstall manipaudit to get the simulator versions that it pins."


@dataclass(frozen=True)
class Check:
    """`subject` is `device` or a benchmark. It is usable if any of its checks works."""

    subject: str
    option: str
    works: bool
    detail: str


@dataclass(frozen=True)
class Examination:
    healthy: bool
    checks: Sequence[Check]
    conformance: Sequence[Finding]


def examine_all() -> Examination:
    """Check the devices and every benchmark. Benchmarks on one simulator share its checks."""
    checks = _check_devices()
    by_simulator: dict[object, list[Check]] = {}
    for benchmark in all_benchmarks():
        if (simulator := benchmark.open_simulator) not in by_simulator:
            by_simulator[simulator] = _check_benchmark(benchmark, None, benchmark.renderers)
        checks += [replace(check, subject=benchmark.name) for check in by_simulator[simulator]]
    return _report(checks, [])


def examine_one(config: DoctorConfig) -> Examination:
    """Check one benchmark, and its adapter's conformance on the first renderer that works."""
    protocol, requested = config.benchmark.configure(), config.benchmark.renderer
    benchmark = find_benchmark(protocol.benchmark, protocol.setup.get("bridge"))
    config.benchmark.require_used(protocol, [config.condition])
    plan = make_plan(protocol, config.condition, "test", config.tasks)
    renderers = [requested] if requested else benchmark.renderers
    checks = _check_benchmark(benchmark, config.benchmark.python, renderers)
    working = next((check.option for check in checks if check.works), None)
    options = replace(config.pool_options(), renderer=working)
    return _report(_check_devices() + checks, check_conformance(plan, options) if working else [])


def _report(checks: Sequence[Check], findings: Sequence[Finding]) -> Examination:
    """Healthy: a simulator is installed, all that is installed works, and all rules hold."""
    installed = {check.subject for check in checks if check.option != _NOT_INSTALLED}
    works = len(installed) > 1 and installed == {check.subject for check in checks if check.works}
    conforms = all(finding.holds is not False for finding in findings)
    return Examination(works and conforms, checks, findings)


def check_simulator(benchmark: Benchmark, renderer: str, python: str | None = None) -> Check:
    """Start a worker, run a known scene, and compare it with its reference."""
    options = PoolOptions(1, _TIMEOUT_SECONDS, python, renderer)
    try:
        with Engine(benchmark.protocol, options) as engine:
            simulator = engine.describe()
            problems = engine.check_scene()
    except (SetupError, MachineryError) as error:
        return Check(benchmark.name, renderer, False, str(error))
    versions = ", ".join(f"{name} {version}" for name, version in simulator["packages"].items())
    detail = "; ".join(filter(None, (simulator["renderer"]["device"], versions)))
    detail = " ".join([detail, *stand_in_notes(simulator)])
    if problems:
        advice = benchmark.install_advice or _REINSTALL
        detail = f"Scores would not be comparable: {'; '.join(problems)}. {advice} Found {detail}"
    return Check(benchmark.name, renderer, not problems, detail)


def _check_benchmark(
    benchmark: Benchmark, python: str | None, renderers: Sequence[str]
) -> list[Check]:
    try:
        if python is None:
            benchmark.require_installed()
        benchmark.fetch_assets()
    except SetupError as error:
        return [Check(benchmark.name, _NOT_INSTALLED, False, str(error))]
    return [check_simulator(benchmark, renderer, python) for renderer in renderers]


def _check_devices() -> list[Check]:
    import torch

    checks = [Check("device", "cpu", True, f"torch {torch.__version__}")]
    for index in range(torch.cuda.device_count()):
        name = f"cuda:{index}"
        try:
            torch.ones(8, 8, device=name).matmul(torch.ones(8, 8, device=name)).sum().item()
            checks.append(Check("device", name, True, torch.cuda.get_device_name(index)))
        except RuntimeError as error:
            advice = "Install a build of torch that suits this card and its driver."
            checks.append(Check("device", name, False, f"{one_line(error)}. {advice}"))
    if len(checks) == 1:
        if not shutil.which("nvidia-smi"):
            detail = "No NVIDIA driver was found. Everything also runs on the CPU."
        elif torch.version.cuda is None:
            detail = "This torch has no CUDA support. Install a CUDA build; see pytorch.org."
        else:
            detail = (
                f"torch sees no GPU. Check CUDA_VISIBLE_DEVICES, and that `nvidia-smi` shows "
                f"CUDA {torch.version.cuda} or later."
            )
        checks.append(Check("device", "cuda", False, detail))
    return checks
