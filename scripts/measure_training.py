"""Time `manipaudit train` from an empty cache, and find the peak memory of all its processes.

Usage: python scripts/measure_training.py output=DIR [key=value ...]

On two cores the default training must take at most 15 minutes and 6 GB.
"""

import contextlib
import os
import sys
import tempfile
import time
from pathlib import Path

import psutil


def resident_bytes(root: psutil.Process) -> int:
    """An upper bound: pages that processes share are counted once for each."""
    total = 0
    for process in [root, *root.children(recursive=True)]:
        with contextlib.suppress(psutil.Error):
            total += process.memory_info().rss
    return total


def main(overrides: list[str]) -> int:
    command = [str(Path(sys.executable).with_name("manipaudit")), "train", *overrides]
    with tempfile.TemporaryDirectory() as cache:
        began, peak = time.monotonic(), 0
        training = psutil.Popen(command, env={**os.environ, "MANIPAUDIT_CACHE": cache})
        while (status := training.poll()) is None:
            peak = max(peak, resident_bytes(training))
            time.sleep(0.5)
    print(f"{(time.monotonic() - began) / 60:.1f} minutes, {peak / 1e9:.1f} GB at the peak")
    return int(status)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
