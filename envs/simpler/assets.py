"""Checking the meshes and photographs, which neither simulator's package carries."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from ..errors import SetupError
from .tasks import TASKS

# Upstream's two stages and its eggplant are scans of many megabytes, which some copies leave out.
_MIN_SCAN_BYTES = 2**20
_DOWNLOAD = "python -m mani_skill.utils.download_asset"
_ADVICE = (
    f"Run `{_DOWNLOAD} bridge_v2_real2sim` and `{_DOWNLOAD} widowx250s`, "
    "or set MS_ASSET_DIR to the folder that holds data/tasks and data/robots."
)


def describe_maniskill3_assets() -> tuple[str, list[str]]:
    """Look where ManiSkill3 does, so that a missing file is reported before a worker starts."""
    root = Path(os.environ.get("MS_ASSET_DIR", Path.home() / ".maniskill")) / "data"
    _require_files([root / "robots" / "widowx" / "wx250s.urdf"], _ADVICE)
    tasks = root / "tasks" / "bridge_v2_real2sim_dataset"
    return describe_assets(tasks, tasks / "stages", _ADVICE)


def _require_files(paths: Iterable[Path], advice: str) -> None:
    for path in paths:
        if not path.is_file():
            raise SetupError(f"SimplerEnv's assets are missing: there is no {path}. {advice}")


def describe_assets(root: Path, stages: Path, advice: str) -> tuple[str, list[str]]:
    """A hash of the files that the four scenes are built from, and those that are stand-ins."""
    names = ["sink", *(name for task in TASKS.values() for name in (task.source, task.target))]
    models = [root / "custom" / "models" / name for name in names]
    scans = [stages / f"bridge_table_1_v{number}.glb" for number in (1, 2)]
    files = [
        *scans,
        *(root / "real_inpainting" / f"bridge_{name}.png" for name in ("real_eval_1", "sink")),
        *(root / "custom" / f"info_bridge_custom_{name}.json" for name in ("v0", "baked_tex_v0")),
        *(model / "collision.obj" for model in models),
        *map(_visual_mesh, models),
    ]
    _require_files(files, advice)
    digest = hashlib.sha256(b"".join(hashlib.sha256(p.read_bytes()).digest() for p in files))
    scans.append(_visual_mesh(root / "custom" / "models" / "eggplant"))
    small = [path for path in scans if path.stat().st_size < _MIN_SCAN_BYTES]
    return digest.hexdigest()[:12], [f"{path.parent.name}/{path.name}" for path in small]


def _visual_mesh(model: Path) -> Path:
    """The first that exists, in upstream's order."""
    paths = [model / f"textured.{suffix}" for suffix in ("obj", "dae", "glb")]
    return next((path for path in paths if path.exists()), paths[1])
