"""manipaudit: what does a manipulation benchmark's score prove?

The names below are the public surface. Each is imported on first use, so that reading results
never pays for torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from probes.cli.overrides import load_config
    from probes.envs import InputError
    from probes.errors import MachineryError
    from probes.policies.base import Policy, Reply, Request
    from probes.records.summary import summarize
    from probes.workflows.audit import audit
    from probes.workflows.audit_config import AuditConfig
    from probes.workflows.collect import collect
    from probes.workflows.config import (
        CollectConfig,
        EvalConfig,
        OverfitConfig,
        ProximityConfig,
        TrainConfig,
    )
    from probes.workflows.evaluate import evaluate
    from probes.workflows.overfit import overfit
    from probes.workflows.proximity import proximity
    from probes.workflows.train import train

_HOMES = {
    "AuditConfig": "workflows.audit_config",
    "CollectConfig": "workflows.config",
    "EvalConfig": "workflows.config",
    "InputError": "envs",
    "MachineryError": "errors",
    "OverfitConfig": "workflows.config",
    "Policy": "policies.base",
    "ProximityConfig": "workflows.config",
    "Reply": "policies.base",
    "Request": "policies.base",
    "TrainConfig": "workflows.config",
    "audit": "workflows.audit",
    "collect": "workflows.collect",
    "evaluate": "workflows.evaluate",
    "load_config": "cli.overrides",
    "overfit": "workflows.overfit",
    "proximity": "workflows.proximity",
    "summarize": "records.summary",
    "train": "workflows.train",
}

__all__ = [
    "AuditConfig",
    "CollectConfig",
    "EvalConfig",
    "InputError",
    "MachineryError",
    "OverfitConfig",
    "Policy",
    "ProximityConfig",
    "Reply",
    "Request",
    "TrainConfig",
    "audit",
    "collect",
    "evaluate",
    "load_config",
    "overfit",
    "proximity",
    "summarize",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
