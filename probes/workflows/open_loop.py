"""Getting the demos that `policy=open_loop` replays."""

from probes.data.samples import choose_demos
from probes.envs import InputError
from probes.policies.config import OpenLoopConfig
from probes.policies.open_loop import OpenLoopPolicy
from probes.rollout.plan import make_plan
from probes.workflows.demos import open_demos
from probes.workflows.job_config import Evaluation


def open_loop_policy(job: Evaluation, config: OpenLoopConfig) -> OpenLoopPolicy:
    """As for a training, demos are collected under the official horizon."""
    job.benchmark.require_adapter()
    tasks = job.plan().tasks
    if any(task.subtasks for task in tasks):
        raise InputError(
            f"An episode of {job.benchmark.name} is a chain of subtasks, which no one demo covers. "
            "Choose another policy."
        )
    names = [task.name for task in tasks]
    protocol = job.benchmark.model_copy(update={"horizon": None}).configure()
    plan = make_plan(protocol, config.data.condition, "train", names, 1)
    store = open_demos(config.data, plan, job.pool_options())
    return OpenLoopPolicy(store, choose_demos(store, names, 1))
