"""Time `manipaudit train` from an empty cache, and measure its memory and the cache that it leaves.

Usage: python scripts/measure_training.py output=DIR [key=value ...]

On two cores the default training must take at most 15 minutes and 6 GB of memory, and
experiment=libero_goal_cpu at most 90 minutes, 4 GB of memory and 2 GB of cache.
The cache is kept if MANIPAUDIT_CACHE names a folder that does not exist yet.
"""

import contextlib
import os
import sys
import tempfile
import time
from pathlib import Path

import psutil
from processes import MANIPAUDIT


def resident_bytes(root: psutil.Process) -> int:
    """Mapped files count too. A page that several processes share is split between them."""
    total = 0
    for process in [root, *root.children(recursive=True)]:
        with contextlib.suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total


def main(overrides: list[str]) -> int:
    command = [MANIPAUDIT, "train", *overrides]
    with tempfile.TemporaryDirectory() as scratch:
        named = Path(os.environ.get("MANIPAUDIT_CACHE", scratch))
        cache = Path(scratch) if named.exists() else named
        began, peak = time.monotonic(), 0
        training = psutil.Popen(command, env={**os.environ, "MANIPAUDIT_CACHE": str(cache)})
        while (status := training.poll()) is None:
            peak = max(peak, resident_bytes(training))
            time.sleep(2)
        minutes = (time.monotonic() - began) / 60
        stored = sum(path.stat().st_size for path in cache.rglob("*"))
    print(f"{minutes:.1f} minutes, {peak / 1e9:.1f} GB at the peak, {stored / 1e9:.2f} GB of cache")
    return int(status)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
