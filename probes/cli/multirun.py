"""`--multirun`: a job for each combination of settings, through one of Hydra's launchers."""

import importlib.util
import itertools
import logging
import math
import os
import signal
import time
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf.errors import OmegaConfBaseException

from probes.cli.composing import our_hydra
from probes.cli.main import main
from probes.cli.output import Output
from probes.cli.override_parsing import TEXT_KEYS
from probes.cli.overrides import load_config
from probes.envs import InputError, SetupError
from probes.report.document import Listing
from probes.system.children import child
from probes.system.errors import MachineryError, one_line

log = logging.getLogger(__name__)

MAX_JOBS = 1000
LOGS = "launches"

_QUIET = ["hydra/hydra_logging=none", "hydra/job_logging=none", "hydra.output_subdir=null"]
_REQUEUES = "hydra.launcher.max_num_timeout=20"  # Hydra's own default is never to requeue.
_STOPPED = (130, -signal.SIGTERM, -signal.SIGUSR2)
_GRACE_SECONDS = 600


def multirun(kind: type[Any], arguments: Namespace) -> Output:
    """Run every job to its end, and list them. Each job resumes from what its folder holds."""
    overrides, config_dir = arguments.overrides, arguments.config_dir
    hydra_settings = [
        word for word in overrides if word.lstrip("+").startswith(("hydra.", "hydra/"))
    ]
    choices = [_choices(word) for word in overrides if word not in hydra_settings]
    command = [
        arguments.command,
        *([f"--config-dir={config_dir.absolute()}"] if config_dir else []),
    ]
    if math.prod(map(len, choices)) > MAX_JOBS:
        raise InputError(f"These settings make over {MAX_JOBS:,} jobs. Ask for fewer.")
    jobs: dict[Path, list[str]] = {}
    for settings in itertools.product(*choices):  # All are checked before any is launched.
        root = load_config(kind, settings, config_dir).output.absolute()
        swept = [word for word, among in zip(settings, choices, strict=True) if len(among) > 1]
        folder = root / quote(",".join(swept), safe="=,[]")
        if folder in jobs:
            raise InputError(f"Two jobs would have {' '.join(swept)}. Give each value once.")
        jobs[folder] = [*command, *settings, f"output={folder}"]
    log.info("Launching %d jobs into %s", len(jobs), root)
    statuses = _launch(list(jobs.values()), hydra_settings, root / LOGS)
    ended = dict(zip(map(str, jobs), statuses, strict=True))
    rows = [(job, f"exit status {status}" if status else "done") for job, status in ended.items()]
    result = {"jobs": [{"output": job, "status": status} for job, status in ended.items()]}
    return Output(result, [Listing("jobs", "", ["Job", ""], rows)], succeeded=not any(statuses))


def _choices(word: str) -> list[str]:
    """`seed=0,1` and `seed=range(2)` are two settings each. `tasks=[0,1]` is one."""
    key, _, value = word.partition("=")
    if key.lstrip("+") in ("output", "policy.address"):
        return [word]
    if key.lstrip("+") in TEXT_KEYS:
        parts = [value] if value.startswith(("'", '"')) else value.split(",")
        return [f"{key}={part}" for part in parts]
    try:
        override = OverridesParser.create().parse_override(word)
        values = override.sweep_string_iterator() if override.is_sweep_override() else [value]
        return [f"{key}={value}" for value in itertools.islice(values, MAX_JOBS + 1)]
    except HydraException:
        return [word]  # `load_config` says what is wrong with it.


def _launch(jobs: list[list[str]], hydra_settings: list[str], logs: Path) -> list[int]:
    if any("submitit" in word for word in hydra_settings) and not importlib.util.find_spec(
        "submitit"
    ):
        raise SetupError("That launcher is not installed. In the clone: pip install '.[slurm]'")
    on_slurm = "hydra/launcher=submitit_slurm" in hydra_settings
    settings = [
        *_QUIET,
        "hydra.job.name=manipaudit",
        "hydra.sweep.dir=${oc.env:MANIPAUDIT_LAUNCH_LOGS}",  # A path may not suit Hydra's grammar.
        *([_REQUEUES] if on_slurm else []),
        *hydra_settings,
        f"+job=range({len(jobs)})",
    ]
    os.environ["MANIPAUDIT_LAUNCH_LOGS"] = str(logs)
    if on_slurm:
        for word in hydra_settings:
            # Since Slurm 22.05, the srun within a job does not inherit the job's number of cores.
            if (key_value := word.lstrip("+").partition("="))[0] == "hydra.launcher.cpus_per_task":
                os.environ["SRUN_CPUS_PER_TASK"] = key_value[2]
        log.info("The jobs outlive this command. See `squeue --me`, and end them with `scancel`.")
    with our_hydra():
        hydra = GlobalHydra.instance().hydra
        assert hydra is not None
        try:
            batches = hydra.multirun(None, partial(_run_job, jobs), settings, False)
        except (HydraException, OmegaConfBaseException) as error:
            raise InputError(f"Check the hydra.* settings. {one_line(error)}") from error
        except RuntimeError as error:  # submitit's errors derive from it.
            raise MachineryError(
                f"A job failed, and others may still be running. See {logs}. {one_line(error)}"
            ) from error
    return [job.return_value for batch in batches for job in batch]


def _run_job(jobs: list[list[str]], chosen: Any) -> int:
    """Runs in a child process, so that submitit's signal handlers and ours do not interfere."""
    with child(main, jobs[chosen.job]) as process:
        status = process.wait()
    if status in _STOPPED and "SLURM_JOB_ID" in os.environ:
        # Slurm signals a job before requeueing it. Returning now would record the job as ended.
        time.sleep(_GRACE_SECONDS)
    return status
