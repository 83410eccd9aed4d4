"""Time the paper's LIBERO probe on a GPU, in training and in rollouts. It needs no download.

The model is DINOv2 ViT-B/14 with random weights, on two cameras at 224 px, and the demos and
rollouts are MetaWorld's. The goal is 40% of the card's bf16 matmul rate in training.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
from timing import judge, run, show
from torch.optim.optimizer import register_optimizer_step_post_hook
from transformers import Dinov2Config, Dinov2Model

from probes import TrainConfig, load_config, train
from probes.models.devices import describe_device, pick_device

CAMERAS, TOKENS, REPEATS = 2, 257, 3
RECIPE = [
    *("model=dinov2_cls", "trainer=libero_paper", "trainer.augment=true", "logger.mode=disabled"),
    *("benchmark.cameras=[corner4,gripperPOV]", "benchmark.image_size=256", "tasks=[0,1]"),
    *("data.demos=2", "episodes=1", "videos=0", "benchmark.horizon=15"),
]
MODES = {"fp32": ("fp32", "false"), "bf16": ("bf16", "false"), "bf16, compiled": ("bf16", "true")}


def now(device: torch.device) -> float:
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return time.perf_counter()


def matmul_rates(device: torch.device, side: int) -> list[float]:
    matrix, times = torch.randn(side, side, device=device, dtype=torch.bfloat16), []
    for _ in range(REPEATS + 2):
        times.append(now(device))
        for _ in range(50):
            matrix @ matrix
    return [50 * 2 * side**3 / (times[i + 1] - times[i]) / 1e12 for i in range(1, REPEATS + 1)]


def step_seconds(device: torch.device, steps: int, settings: list[str]) -> list[float]:
    """Of a real training, data loader and all. Its first stretch of `steps` warms it up."""
    total, taken, times = (REPEATS + 1) * steps, 0, []

    def note(*_: Any) -> None:
        nonlocal taken
        taken += 1
        if taken % steps == 0:
            times.append(now(device))

    length = [f"trainer.steps={total}", f"trainer.checkpoint_every={total}"]
    with register_optimizer_step_post_hook(note):
        train(load_config(TrainConfig, [*RECIPE, *length, f"device={device}", *settings]))
    return [(times[i + 1] - times[i]) / steps for i in range(REPEATS)]


def steps_a_second(*settings: str) -> float:
    """Of a whole evaluation, start-up included."""
    began = time.perf_counter()
    (summary,) = run(None, *settings)["checkpoints"]
    return float(summary["effort"]["steps"] / (time.perf_counter() - began))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--toy", action="store_true", help="tiny, to try the script on a CPU")
    arguments = parser.parse_args()
    device, toy = pick_device(arguments.device), arguments.toy
    width, layers, batch, steps, episodes = (48, 1, 2, 2, 1) if toy else (768, 12, 64, 30, 128)
    # A backward pass is twice a forward one.
    work = 3 * batch * CAMERAS * layers * (24 * TOKENS * width**2 + 4 * TOKENS**2 * width) / 1e12
    peak = show(describe_device(device), matmul_rates(device, 256 if toy else 8192), " TFLOP/s")
    shares = []
    with tempfile.TemporaryDirectory() as folder:
        shape = Dinov2Config(hidden_size=width, num_hidden_layers=layers, image_size=224)
        Dinov2Model(shape).save_pretrained(backbone := Path(folder) / "backbone")
        for name, (precision, compiled) in MODES.items():
            output = Path(folder) / name
            model = [
                f"model.backbone={backbone}",
                f"trainer.batch_size={batch}",
                f"output={output}",
            ]
            mode = [f"trainer.precision={precision}", f"trainer.compile={compiled}"]
            seconds = show(f"Training in {name}", step_seconds(device, steps, model + mode), " s")
            shares.append(work / seconds / peak)
            plan = [f"run={output}", "tasks=[1]", f"episodes={episodes}", f"device={device}"]
            mode = [f"policy.precision={precision}", f"policy.compile={compiled}"]
            horizon = f"benchmark.horizon={15 if toy else 500}"
            rates = [steps_a_second(*plan, *mode, horizon) for _ in range(1 + REPEATS)]
            show(f"Rollouts in {name}", rates[1:], " steps/s")  # The first run compiles.
    return int(not judge("Share of the matmul rate", max(shares), least=0.4))


if __name__ == "__main__":
    sys.exit(main())
