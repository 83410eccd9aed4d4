"""Evaluating a policy again and again while it trains."""

import sys
import tempfile
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

from probes.api.result import Result
from probes.cli.output import Output
from probes.cli.overrides import load_config
from probes.envs import InputError
from probes.policies.base import Policy
from probes.records.summary import RunSummary
from probes.records.sweep import run_folder
from probes.report.scores import summary_parts
from probes.rollout.engine import Engine
from probes.training.tracking import EVAL_PREFIX, Tracker
from probes.workflows.config import EvalConfig
from probes.workflows.runs import RunJob, require_complete

_NOT_TAKEN = ("checkpoint", "run", "policy", "logger", "stop_early", "baseline")


class Evaluator:
    """Plays the same episodes at every call, on workers that stay alive until `close`.

    `overrides` are those of `eval`, without the keys that name a policy. With `output=DIR`, each
    step's run is kept there. Scores go to `wandb_run`, which is by default the active one, if any.
    Their keys begin with `wandb_prefix`, which tells several evaluators' curves apart.
    """

    # By prefix, the wandb run and row that any evaluator last logged to.
    _logged_at: ClassVar[dict[str, tuple[str, int]]] = {}

    def __init__(
        self,
        overrides: Sequence[str],
        config_dir: str | PathLike[str] | None = None,
        wandb_run: Any = None,
        wandb_prefix: str = EVAL_PREFIX,
    ) -> None:
        keys = [word.lstrip("+").partition("=")[0] for word in overrides]
        if refused := [key for key in keys if key.partition(".")[0] in _NOT_TAKEN]:
            raise InputError(
                f"An Evaluator has no setting {refused[0]}. Give the policy to evaluate(), and a "
                "wandb run as wandb_run."
            )
        self._keeps_runs = "output" in keys
        config = load_config(EvalConfig, ["output=unused", *overrides], config_dir)
        if not self._keeps_runs and (config.traces or config.interactions):
            raise InputError("traces and interactions are kept in a folder. Give output=DIR too.")
        self._config = config.model_copy(update={"output": config.output.absolute()})
        self._plan = config.plan()
        self._wandb_run = wandb_run
        self._prefix = wandb_prefix
        self._engine: Engine | None = None
        self._calls = 0

    def evaluate(self, policy: Policy, step: int | None = None) -> Result:
        """The keys of `eval --json`. `step` is the training's, and by default counts the calls."""
        if not isinstance(policy, Policy):
            raise InputError(
                f"A {type(policy).__name__} is not a probes.Policy. Wrap your model in one."
            )
        run = self._wandb_run
        if run is None:
            run = getattr(sys.modules.get("wandb"), "run", None)
        if self._config.videos and not (run or self._keeps_runs):
            raise InputError("The videos would be lost. Give output=DIR, or start a wandb run.")
        step = self._calls if step is None else int(step)
        self._calls += 1
        with tempfile.TemporaryDirectory() as scratch:
            folder = run_folder(self._config.output, step) if self._keeps_runs else Path(scratch)
            job = RunJob(folder, self._plan, [policy], self._config, may_resume=self._keeps_runs)
            summary = require_complete(job.run(self._started_engine()))
            if run:
                self._log(run, step, summary, folder)
        return Result(Output(summary, summary_parts(summary)))

    def close(self) -> None:
        """Stop the workers. A later call starts new ones."""
        if self._engine:
            self._stop_engine()
            self._engine = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _started_engine(self) -> Engine:
        if self._engine is None:
            options, stack = replace(self._config.pool_options(), revisits=True), ExitStack()
            self._engine = stack.enter_context(Engine(self._plan.protocol, options))
            self._stop_engine = weakref.finalize(self, stack.close)
        return self._engine

    def _log(self, run: Any, step: int, summary: RunSummary, folder: Path) -> None:
        """The scores join the user's next row, as a row of our own would advance wandb's step."""
        if self._logged_at.get(self._prefix) == (run.id, run.step):  # That row has these keys.
            run.log({}, commit=True)
        Tracker(run, self._prefix).log_run(step, summary, folder, commit=False)
        self._logged_at[self._prefix] = (run.id, run.step)
