"""Time the default recipe's training steps, alone and beside one busy process.

Use an idle machine with two cores. The two cases take turns between the checkpoints of one
training, which are as far apart as in the recipe. Demos, features and rollouts are not timed.
"""

import signal
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from processes import MANIPAUDIT
from timing import judge, show

STEPS, REPEATS = 3000, 3
SETTINGS = ["data.demos=5", "episodes=1", "tasks=[0]", "videos=0", "logger.mode=disabled"]


def time_steps(busy: subprocess.Popen[bytes]) -> list[float]:
    """The milliseconds of a step, from each checkpoint to the next. `busy` runs by turns."""
    command = [MANIPAUDIT, "train", *SETTINGS]
    command += [f"trainer.steps={STEPS * (2 * REPEATS + 1)}", f"trainer.checkpoint_every={STEPS}"]
    saved: dict[Path, float] = {}
    with tempfile.TemporaryDirectory() as folder:
        training = subprocess.Popen([*command, f"output={folder}"], stdout=subprocess.DEVNULL)
        while training.poll() is None:
            for path in Path(folder).glob("checkpoints/*.ckpt"):
                saved.setdefault(path, time.perf_counter())
            busy.send_signal(signal.SIGCONT if saved and len(saved) % 2 == 0 else signal.SIGSTOP)
            time.sleep(0.05)
    if training.returncode:
        sys.exit(training.returncode)
    return [1000 * (end - start) / STEPS for start, end in pairwise(saved.values())]


def main() -> int:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            steps = time_steps(busy)
        finally:
            busy.kill()
    alone = show("A step", steps[::2], " ms")
    beside = show("Beside a busy process", steps[1::2], " ms")
    return int(not judge("Times slower", beside / alone, most=2.2))


if __name__ == "__main__":
    sys.exit(main())
