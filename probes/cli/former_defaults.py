"""The defaults that have changed, so that a command resumes a folder as it began it.

A training or an audit records the `edition` of the defaults that it began under. To change a
default that decides results, raise `EDITION` in `probes.records.sweep` and add the change here.
"""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from probes.audit.diagnostics import FIRST_DIAGNOSTICS
from probes.records import audit as audit_files
from probes.records import sweep as sweep_files
from probes.system.files import flatten, read_manifest

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Change:
    """Up to `edition`, every recipe that now has `now`, or only `experiment`, had `before`."""

    edition: int
    key: str
    before: Any
    now: Any
    experiment: str | None = None


_CHANGES = (
    _Change(1, "model.task_code_length", None, 1),
    _Change(1, "model.position_offset", 0, 0.1),
    _Change(1, "data.padding", 0, -1),
    _Change(1, "data.scaling_frames", None, 50_000),
    _Change(1, "data.demos", 50, 150, "metaworld_mt10"),
    _Change(1, "data.stride", 4, 12, "metaworld_mt10"),
    _Change(1, "data.disturbance", 0, 0.09, "metaworld_mt10"),
    _Change(1, "model.patch_width", 16, 4, "metaworld_mt10"),
    _Change(1, "model.bottleneck", None, 64, "metaworld_mt10"),
    _Change(1, "model.proprioception_width", 64, 128, "metaworld_mt10"),
    _Change(1, "model.layer_norm", False, True, "metaworld_mt10"),
    _Change(1, "trainer.steps", 6000, 9000, "metaworld_mt10"),
    _Change(1, "trainer.checkpoint_every", 2000, 3000, "metaworld_mt10"),
)


def read_existing_manifest(output: Path | None) -> dict[str, Any]:
    """The manifest of the training or audit in `output`, with its `edition`."""
    kinds = {
        sweep_files.TRAINING_MANIFEST: sweep_files.TRAINING_FORMAT,
        audit_files.MANIFEST: audit_files.FORMAT,
    }
    for name, newest_format in kinds.items():
        if output and (output / name).is_file():
            return {"edition": 1, **read_manifest(output / name, newest_format)}
    return {"edition": sweep_files.EDITION}


def restore_former_defaults(
    settings: dict[str, Any], experiment: str, typed: Collection[str], manifest: dict[str, Any]
) -> None:
    """Change a training's `settings` in place, except for the keys that the user `typed`."""
    recorded, restored = flatten(manifest.get("recipe", {})), []
    for change in reversed(_CHANGES):
        section, name = change.key.split(".")
        applies = change.edition >= manifest["edition"] and change.experiment in (None, experiment)
        is_default = change.key not in typed and settings[section].get(name) == change.now
        if applies and is_default and recorded.get(change.key) != change.now:
            settings[section][name] = change.before
            restored.append(change.key)
    if restored:
        log.info("The folder keeps its earlier defaults for %s.", ", ".join(restored))


def restore_former_audit(settings: dict[str, Any], manifest: dict[str, Any]) -> None:
    """Change an audit's `settings` in place, except for those that the user gave."""
    if manifest["edition"] == 1 and settings["rungs"] is None:
        settings["rungs"] = [step["name"] for step in manifest["steps"] if step["name"] == "blind"]
    if manifest["edition"] <= 2:
        settings["diagnostics"] = settings["diagnostics"] or list(FIRST_DIAGNOSTICS)
        # Up to edition 2, LIBERO's only altered condition was `fresh`.
        if str(settings["benchmark"]["name"]).startswith("libero"):
            settings["conditions"] = settings["conditions"] or ["fresh"]
