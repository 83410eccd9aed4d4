"""Time the default recipe's training steps, alone and beside one busy process.

Use an idle machine with two cores. Demos, features and rollouts are not timed.
"""

import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from timing import judge, show

STEPS, REPEATS = 500, 3
SETTINGS = ["data.demos=5", "episodes=1", "tasks=[0]", "videos=0", "logger.mode=disabled"]


def time_steps() -> list[float]:
    """The milliseconds of a step, from the times at which the checkpoints appear."""
    command = [str(Path(sys.executable).with_name("manipaudit")), "train", *SETTINGS]
    command += [f"trainer.steps={STEPS * (REPEATS + 1)}", f"trainer.checkpoint_every={STEPS}"]
    saved: dict[Path, float] = {}
    with tempfile.TemporaryDirectory() as folder:
        training = subprocess.Popen([*command, f"output={folder}"], stdout=subprocess.DEVNULL)
        while training.poll() is None:
            for path in Path(folder).glob("checkpoints/*.ckpt"):
                saved.setdefault(path, time.perf_counter())
            time.sleep(0.05)
    if training.returncode:
        sys.exit(training.returncode)
    return [1000 * (end - start) / STEPS for start, end in pairwise(saved.values())]


def main() -> int:
    alone = show("A step", time_steps(), " ms")
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            beside = show("Beside a busy process", time_steps(), " ms")
        finally:
            busy.kill()
    return int(not judge("Times slower", beside / alone, most=2.2))


if __name__ == "__main__":
    sys.exit(main())
