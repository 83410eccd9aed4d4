"""Checking a policy against a plan, and describing it for a run's record."""

from typing import Any

from probes.envs import InputError
from probes.policies.base import Policy
from probes.policies.config import ForeignConfig
from probes.policies.conversion import Conversion
from probes.policies.foreign.base import ForeignPolicy
from probes.policies.foreign.classes import describe_class, load_class
from probes.policies.users_code import calling
from probes.records.identity import Identity
from probes.rollout.plan import Plan
from probes.system.files import differences, plain
from probes.workflows.config import Rollouts
from probes.workflows.same_policy import PolicyWatch


def describe_method(policy: Policy, config: Rollouts) -> dict[str, Any]:
    """If the user names the method, `runs_as` keeps the policy's own name, such as `expert`."""
    with calling(policy, "describe"):
        described = {"name": type(policy).__name__, **plain(policy.describe())}
    declared = config.method.model_dump(exclude_none=True)
    if target := class_config(config):
        declared |= describe_class(target)
    foreign = getattr(config, "policy", None)
    if isinstance(foreign, ForeignConfig):
        is_checked = isinstance(policy, ForeignPolicy)  # Its trial reply had a whole chunk.
        if foreign.chunk:  # With no `chunk`, a comparison shows the longest that was executed.
            declared["chunk" if is_checked else "max_chunk"] = foreign.chunk
        if is_checked or Conversion.of(foreign) != Conversion():
            declared |= foreign.conventions()
    return described | declared | ({"runs_as": described["name"]} if "name" in declared else {})


def class_config(config: Rollouts) -> ForeignConfig | None:
    target = getattr(config, "policy", None)
    return target if isinstance(target, ForeignConfig) and target.target else None


def build_on_node(
    target: ForeignConfig, plan: Plan, config: Rollouts, method: Any, identity: Identity
) -> list[Policy]:
    """Each node builds the class itself, because a loaded model can seldom be pickled."""
    policy = load_class(target)
    changes = identity.changes(PolicyWatch(policy, target, config.output).identity)
    policy.check(plan.protocol, plan.tasks)
    if changes := differences(plain(method), plain(describe_method(policy, config))) + changes:
        raise InputError(
            f"A node has another version of {target.target}: {changes[0]}. Copy it there again."
        )
    return [policy]


def check_policy(policy: Policy, plan: Plan) -> None:
    with calling(policy, "check"):
        policy.check(plan.protocol, plan.tasks)
    offered = [camera.name for camera in plan.protocol.cameras]
    if missing := [camera for camera in policy.cameras or () if camera not in offered]:
        raise InputError(
            f"The policy reads the camera {missing[0]!r}, but the protocol has only "
            f"{', '.join(offered)}. Add it to benchmark.cameras."
        )
    for name in ("max_batch", "capacity", "timeout"):
        if (value := getattr(policy, name)) is not None and value <= 0:
            raise InputError(f"The policy's {name} is {value}. It must be above 0.")
