"""Finding out which devices, renderers and simulators work here."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace

from probes.envs import Benchmark, SetupError
from probes.errors import MachineryError, one_line
from probes.records.readers.run_folder import stand_in_notes
from probes.rollout.engine import Engine
from probes.rollout.pool import PoolOptions

_TIMEOUT_SECONDS = 120
_NOT_INSTALLED = "install"
_REINSTALL = "Reinstall manipaudit to get the simulator versions that it pins."


@dataclass(frozen=True)
class Check:
    """`subject` is `device` or a benchmark. It is usable if any of its checks works."""

    subject: str
    option: str
    works: bool
    detail: str


def examine(benchmarks: Sequence[Benchmark], python: str | None = None) -> list[Check]:
    """Benchmarks on one simulator share its checks."""
    checks = _check_devices()
    found: dict[object, list[Check]] = {}
    for benchmark in benchmarks:
        if benchmark.open_simulator not in found:
            found[benchmark.open_simulator] = _check_benchmark(benchmark, python)
        checks += [replace(c, subject=benchmark.name) for c in found[benchmark.open_simulator]]
    return checks


def is_healthy(checks: Sequence[Check]) -> bool:
    """Whether all that is installed works, and that includes a simulator."""
    installed = {check.subject for check in checks if check.option != _NOT_INSTALLED}
    return len(installed) > 1 and installed == {check.subject for check in checks if check.works}


def check_simulator(benchmark: Benchmark, renderer: str, python: str | None = None) -> Check:
    """Start a worker, run a known scene, and compare it with its reference."""
    options = PoolOptions(1, _TIMEOUT_SECONDS, python, renderer)
    try:
        with Engine(benchmark.protocol, options) as engine:
            found = engine.describe()
            problems = engine.check_scene()
    except (SetupError, MachineryError) as error:
        return Check(benchmark.name, renderer, False, str(error))
    versions = ", ".join(f"{name} {version}" for name, version in found["packages"].items())
    detail = f"{found['renderer']['device']}; {versions}"
    detail = " ".join([detail, *stand_in_notes(found)])
    if problems:
        advice = benchmark.install_advice or _REINSTALL
        detail = f"Scores would not be comparable: {'; '.join(problems)}. {advice} Found {detail}"
    return Check(benchmark.name, renderer, not problems, detail)


def _check_benchmark(benchmark: Benchmark, python: str | None) -> list[Check]:
    try:
        if python is None:
            benchmark.require_installed()
        benchmark.fetch_assets()
    except SetupError as error:
        return [Check(benchmark.name, _NOT_INSTALLED, False, str(error))]
    return [check_simulator(benchmark, renderer, python) for renderer in benchmark.renderers]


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
