"""Keeping a command's paths right when a policy changes the working directory."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from probes.policies.base import Policy
from probes.workflows.job_config import Evaluation

Config = TypeVar("Config", bound=Evaluation)


@contextlib.contextmanager
def with_absolute_paths(config: Config, policy: Policy | None) -> Iterator[Config]:
    """The config, with absolute paths if a user's code will run. The directory is then restored."""
    if policy is None and not getattr(config.policy, "target", None):
        yield config
        return
    absolute = _absolute(config)
    if python := config.benchmark.python:
        benchmark = config.benchmark.model_copy(update={"python": str(Path(python).absolute())})
        absolute = absolute.model_copy(update={"benchmark": benchmark})
    with contextlib.chdir(os.curdir):
        yield absolute.model_copy(update={"output": config.output.absolute()})


def _absolute(value: Any) -> Any:
    """A path that does not exist may be a data set's name on the hub."""
    if isinstance(value, BaseModel):
        return value.model_copy(update={key: _absolute(each) for key, each in value})
    if isinstance(value, list):
        return [_absolute(each) for each in value]
    return value.absolute() if isinstance(value, Path) and value.exists() else value
