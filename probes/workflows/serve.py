"""Serving a checkpoint to other tools, and a benchmark's episodes to an agent."""

import logging
import threading
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass

from probes.envs import InputError
from probes.policies.config import ForeignConfig
from probes.policies.foreign.agents import AgentService
from probes.policies.foreign.conventions import Conventions
from probes.policies.foreign.listener import Listener
from probes.policies.foreign.messages import MAX_MESSAGE_BYTES
from probes.records.run import MANIFEST
from probes.records.summary import RunSummary
from probes.records.sweep_summary import summarize
from probes.rollout.engine import Engine
from probes.rollout.replica import Replica
from probes.rollout.server import PolicyServer
from probes.workflows.config import ServeBenchmarkConfig, ServeCheckpointConfig
from probes.workflows.runs import RunJob, require_complete

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Served:
    address: str
    decisions: int


def serve_benchmark(config: ServeBenchmarkConfig) -> RunSummary:
    """Offer what is left of the plan to clients, until every episode has been played."""

    def is_done() -> bool:
        begun = (config.output / MANIFEST).exists()
        return begun and summarize(config.output).complete

    service = AgentService(config.host, config.port, config.timeout, is_done)
    job = RunJob(config.output, config.plan(), [service], config)
    with Engine(job.plan.protocol, config.pool_options()) as engine:
        return require_complete(job.run(engine))


def serve_checkpoint(config: ServeCheckpointConfig) -> Served:
    """Serve until interrupted."""
    foreign = config.policy
    if not isinstance(foreign, ForeignConfig) or foreign.name in ("python", "lerobot"):
        raise InputError("Give serve a policy= that is for openpi or vla-eval.")
    if foreign.address or foreign.target:
        raise InputError("serve listens on host= and port=. Leave out policy.address and target.")
    if bool(config.checkpoint) == bool(config.run):
        raise InputError("Give one of checkpoint=FILE and run=DIR.")

    # Only checkpoints need torch, which takes seconds to import.
    from probes.models.devices import pick_device
    from probes.policies.checkpoint import CheckpointPolicy
    from probes.workflows.checkpoints import find_final

    checkpoint = find_final(config)
    spec = checkpoint.header.spec
    protocol = config.benchmark.configure(checkpoint.header.recipe["benchmark"])
    device = pick_device(config.device)
    policy = CheckpointPolicy(checkpoint, device, exact=config.exact, chunk=foreign.chunk)
    policy.check(protocol, ())
    metadata = {
        "method": policy.describe(),
        "action_space": protocol.action_space.name,
        "task_keys": spec.accepted_tasks,
    }
    with ExitStack() as stack:
        replica = stack.enter_context(closing(Replica(policy)))
        conventions = Conventions(foreign, protocol)
        server = PolicyServer(replica, foreign, conventions, spec.config.proprioception, metadata)
        listener = Listener(server.handle, config.host, config.port, MAX_MESSAGE_BYTES)
        policy.open()
        stack.callback(policy.close)
        address = listener.open()
        stack.callback(listener.close)
        with suppress(KeyboardInterrupt):
            log.info("Serving %s on %s, until Ctrl-C", checkpoint.path, address)
            threading.Event().wait()
    return Served(address, server.decisions)
