"""Run the CUDA tests and then the GPU benchmark, within ten minutes. It needs no network.

It needs the scenes of LIBERO Goal and of MetaWorld's reach-v3, and neither wandb nor av. Any
arguments go to benchmark_gpu.py: `--device cpu --toy` tries it without a GPU.
"""

import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LIMIT_SECONDS = 590
TESTS = (
    "tests/probes/policies/test_checkpoint.py",
    "tests/probes/rollout/test_gpu_node.py",
    "tests/probes/training/test_augmentation.py",
    "tests/probes/training/test_devices.py",
)


def main(arguments: list[str]) -> int:
    deadline, statuses = time.monotonic() + LIMIT_SECONDS, []
    for command in (
        ["-m", "pytest", "-m", "cuda", "--numprocesses=4", *TESTS],
        ["scripts/benchmark_gpu.py", *arguments],
    ):
        try:
            left = deadline - time.monotonic()
            statuses.append(subprocess.call([sys.executable, *command], cwd=ROOT, timeout=left))
        except subprocess.TimeoutExpired:
            print(f"Out of time in: {' '.join(command)}")
            return 1
    return int(any(statuses))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
