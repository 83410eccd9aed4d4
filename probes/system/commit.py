"""The git commit that this copy of manipaudit is from."""

import json
import subprocess
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

_ROOT = Path(__file__).resolve().parents[2]


@cache
def source_commit() -> str | None:
    """In a clone with edits, it ends in `-dirty`. A wheel does not know its commit."""
    with suppress(OSError, subprocess.SubprocessError, PackageNotFoundError, KeyError):
        if (_ROOT / ".git").exists():
            describe = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
            quiet = subprocess.DEVNULL
            return subprocess.check_output(describe, cwd=_ROOT, text=True, stderr=quiet).strip()
        origin = json.loads(distribution("manipaudit").read_text("direct_url.json") or "{}")
        return str(origin["vcs_info"]["commit_id"][:12])
    return None
