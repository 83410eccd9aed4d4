"""Data sets on huggingface.co."""

import re
from collections.abc import Sequence
from pathlib import Path

from probes.envs import InputError
from probes.system.errors import MACHINE_ERRNOS, one_line


def is_hub_name(path: Path) -> bool:
    """Whether `path` has the form `owner/name`, and there is no local folder `owner`."""
    named = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", path.as_posix())
    return bool(named) and not path.parent.exists()


def download(name: str, patterns: Sequence[str]) -> Path:
    """Download the matching files into the hub's cache, which resumes and works offline."""
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, repo_type="dataset", allow_patterns=list(patterns)))
    except Exception as error:  # The hub's errors have no common base.
        if getattr(error, "errno", None) in MACHINE_ERRNOS:
            raise
        raise InputError(
            f"There is no folder {name}, and no data set of that name could be downloaded from "
            f"huggingface.co ({one_line(error):.150}). Check the name and the connection, or "
            "give data.path a folder."
        ) from error
