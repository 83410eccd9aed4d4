"""manipaudit: what does a manipulation benchmark's score prove?

The names below are the public surface. A command's function returns what it prints with `--json`.
Everything is imported on first use, so that reading results never waits for torch.
"""

from __future__ import annotations

import importlib
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch.utils.data import Dataset

    from probes.api.evaluator import Evaluator
    from probes.api.statistics import (
        claim,
        compare,
        leaderboard,
        load_results,
        power,
        rank,
        select,
    )
    from probes.audit.config import AuditConfig
    from probes.cli.overrides import load_config
    from probes.envs import InputError
    from probes.policies.base import Policy, Reply, Request
    from probes.system.errors import MachineryError
    from probes.workflows.config import (
        AblateConfig,
        CollectConfig,
        EvalConfig,
        OverfitConfig,
        ProximityConfig,
        TrainConfig,
    )

# The subpackage `audit` is loaded now, as loading it later would replace the function below.
importlib.import_module("probes.audit")

_MODULES = {
    "AblateConfig": "workflows.config",
    "AuditConfig": "audit.config",
    "CollectConfig": "workflows.config",
    "EvalConfig": "workflows.config",
    "Evaluator": "api.evaluator",
    "InputError": "envs",
    "MachineryError": "system.errors",
    "OverfitConfig": "workflows.config",
    "Policy": "policies.base",
    "ProximityConfig": "workflows.config",
    "Reply": "policies.base",
    "Request": "policies.base",
    "TrainConfig": "workflows.config",
    "load_config": "cli.overrides",
    **dict.fromkeys(("claim", "compare", "leaderboard", "load_results"), "api.statistics"),
    **dict.fromkeys(("power", "rank", "select"), "api.statistics"),
}

__all__ = [
    "AblateConfig",
    "AuditConfig",
    "CollectConfig",
    "EvalConfig",
    "Evaluator",
    "InputError",
    "MachineryError",
    "OverfitConfig",
    "Policy",
    "ProximityConfig",
    "Reply",
    "Request",
    "TrainConfig",
    "ablate",
    "audit",
    "claim",
    "collect",
    "compare",
    "evaluate",
    "leaderboard",
    "load_config",
    "load_demos",
    "load_policy",
    "load_results",
    "overfit",
    "power",
    "proximity",
    "rank",
    "select",
    "summarize",
    "train",
]


def ablate(config: AblateConfig, policy: Policy | None = None) -> dict[str, Any]:
    """Evaluate a policy with each of its inputs changed in turn, and find the drops."""
    from probes.workflows.ablate import ablate

    return _as_json(ablate(config, policy))


def audit(config: AuditConfig, policy: Policy | None = None) -> dict[str, Any]:
    """Run every diagnostic that applies into `config.output`, and write the report there."""
    from probes.audit.run import audit

    return _as_json(audit(config, policy))


def collect(config: CollectConfig) -> dict[str, Any]:
    """Record the scripted expert's demos into `config.output`, or else into the cache."""
    from probes.workflows.collect import collect

    return _as_json(collect(config))


def evaluate(config: EvalConfig, policy: Policy | None = None) -> dict[str, Any]:
    """Evaluate the policy that `config` names, or else `policy`, into `config.output`."""
    from probes.workflows.evaluate import evaluate

    return _as_json(evaluate(config, policy))


def load_demos(path: str | os.PathLike[str], chunk: int = 1) -> Dataset[dict[str, Any]]:
    """A demo store as a torch Dataset: each stored frame, with the `chunk` actions after it."""
    from probes.training.demo_dataset import DemoDataset

    return DemoDataset(path, chunk)


def load_policy(checkpoint: str | os.PathLike[str], device: str = "auto") -> Policy:
    """A checkpoint, or a training folder's final one, as a policy that your own can wrap."""
    from probes.workflows.checkpoints import load_policy

    return load_policy(checkpoint, device)


def overfit(config: OverfitConfig, policy: Policy | None = None) -> dict[str, Any]:
    """Evaluate a policy under the official condition and the altered ones, and find the drops."""
    from probes.workflows.overfit import overfit

    return _as_json(overfit(config, policy))


def proximity(config: ProximityConfig) -> dict[str, Any]:
    """Measure how near the training demos start to the test episodes."""
    from probes.workflows.proximity import proximity

    return _as_json(proximity(config))


def summarize(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The scores in a run folder, a training folder or a file of results."""
    from probes.records.sweep_summary import summarize

    return _as_json(summarize(path))


def train(config: TrainConfig) -> dict[str, Any]:
    """Collect demos, train the probe into `config.output` and evaluate its checkpoints."""
    from probes.workflows.train import train

    return _as_json(train(config))


def _as_json(result: object) -> dict[str, Any]:
    from probes.system.files import plain

    return dict(plain(result))


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
