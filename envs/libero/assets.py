"""Finding LIBERO's meshes and textures, which its package does not carry."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from ..errors import SetupError

VARIABLE = "MANIPAUDIT_LIBERO_ASSETS"
HUB_DATASET = "lerobot/libero-assets"

ADVICE = (
    f"Set {VARIABLE} to a complete copy of libero/libero/assets from LIBERO's repository, "
    f"or of the data set {HUB_DATASET} on huggingface.co."
)

_FOLDERS = (
    "articulated_objects",
    "scenes",
    "stable_hope_objects",
    "stable_scanned_objects",
    "textures",
    "turbosquid_objects",
)


def fetch_assets() -> dict[str, str]:
    """The user's folder of assets, or else the hub's, as the workers' environment variable."""
    folder = Path(os.path.expanduser(os.environ.get(VARIABLE) or _download())).absolute()  # noqa: PTH111
    for name in _FOLDERS:
        if not (folder / name).is_dir():
            raise SetupError(
                f"LIBERO's assets are missing: {folder} has no {name} folder. {ADVICE}"
            )
    return {VARIABLE: str(folder)}


def advice_for(bddl: Path) -> str:
    """What to do if a task cannot be built. A fork keeps its assets beside its task files."""
    package = next(folder for folder in bddl.parents if folder.name == "bddl_files").parent
    return f"Check that {package / 'assets'} is whole." if (package / "assets").exists() else ADVICE


def _download() -> str:
    try:
        from huggingface_hub import repo_info, snapshot_download

        with suppress(OSError):
            return str(snapshot_download(HUB_DATASET, repo_type="dataset", local_files_only=True))
        repo_info(HUB_DATASET, repo_type="dataset", timeout=10)  # The download has no timeout.
        return str(snapshot_download(HUB_DATASET, repo_type="dataset"))
    except Exception as error:  # The hub's errors have no common base.
        raise SetupError(
            f"LIBERO's assets (0.4 GB) could not be downloaded ({type(error).__name__}). {ADVICE}"
        ) from error
