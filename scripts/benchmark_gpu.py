"""Time the paper's LIBERO probe on a GPU, in training and in rollouts. It downloads no weights.

The model is DINOv2 ViT-B/14 with random weights, on two cameras at 224 px. The demos and rollouts
are LIBERO Goal's. The goal is 40% of the card's bf16 matmul rate in training.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors.torch import save_file
from timing import Constant, judge, show
from torch.optim.optimizer import register_optimizer_step_post_hook

from probes import Evaluator, TrainConfig, load_config, train
from probes.models.devices import describe_device, pick_device
from probes.models.dinov2 import Dinov2, Dinov2Config
from probes.policies.checkpoint import CheckpointPolicy
from probes.system.files import write_json
from probes.workflows.checkpoints import final_checkpoint

CAMERAS, TOKENS, REPEATS = 2, 257, 3
LIBERO = ["benchmark=libero_goal", "tasks=[7]"]
RECIPE = [
    *("model=dinov2_cls", "trainer=libero_paper", "trainer.augment=true", "logger.mode=disabled"),
    *("data.demos=2", "episodes=1", "videos=0", "benchmark.horizon=15", "workers=2", *LIBERO),
]


class Mode(NamedTuple):
    precision: str
    compiled: bool = False
    accumulate: int = 1


MODES = {
    "fp32": Mode("fp32"),
    "fp32, in two passes": Mode("fp32", accumulate=2),
    "tf32": Mode("tf32"),
    "bf16": Mode("bf16"),
    "bf16, compiled": Mode("bf16", compiled=True),
}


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


def steps_a_second(evaluator: Evaluator, policy: CheckpointPolicy) -> float:
    """Of a whole evaluation on workers that are running already."""
    began = time.perf_counter()
    return float(evaluator.evaluate(policy)["effort"]["steps"] / (time.perf_counter() - began))


def show_a_workers_memory(device: torch.device) -> None:
    """On the GPU, for one scene. The default number of workers relies on a bound for this."""
    before = torch.cuda.mem_get_info(device)[0]
    with Evaluator([*LIBERO, "episodes=8", "benchmark.horizon=8", "workers=4"]) as evaluator:
        evaluator.evaluate(Constant([[0.0] * 7]))
        taken = before - torch.cuda.mem_get_info(device)[0]
    print(f"A worker's memory: {taken / 4 / 2**30:.2f} GiB")


def save_backbone(folder: Path, config: Dinov2Config) -> None:
    write_json(folder / "config.json", {"model_type": "dinov2", **config.model_dump()})
    save_file(Dinov2(config).state_dict(), folder / "model.safetensors")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--toy", action="store_true", help="tiny, to try the script on a CPU")
    arguments = parser.parse_args()
    device, toy = pick_device(arguments.device), arguments.toy
    width, layers, batch, steps, episodes = (48, 1, 2, 2, 1) if toy else (768, 12, 64, 10, 32)
    on_gpu, horizon = device.type == "cuda", 15 if toy else 150
    # A backward pass is twice a forward one.
    work = 3 * batch * CAMERAS * layers * (24 * TOKENS * width**2 + 4 * TOKENS**2 * width) / 1e12
    peak = show(describe_device(device), matmul_rates(device, 256 if toy else 8192), " TFLOP/s")
    if on_gpu:
        show_a_workers_memory(device)
    plan, shares = [*LIBERO, f"episodes={episodes}", f"benchmark.horizon={horizon}"], []
    with tempfile.TemporaryDirectory() as folder, Evaluator(plan) as evaluator:
        backbone = Path(folder, "backbone")
        save_backbone(backbone, Dinov2Config(hidden_size=width, num_hidden_layers=layers))
        for name, mode in MODES.items():
            if mode.precision == "tf32" and not on_gpu:
                continue
            settings = [
                *(f"model.backbone={backbone}", f"output={Path(folder, name)}"),
                *(f"trainer.batch_size={batch}", f"trainer.accumulate={mode.accumulate}"),
                *(f"trainer.precision={mode.precision}", f"trainer.compile={mode.compiled}"),
            ]
            seconds = show(f"Training in {name}", step_seconds(device, steps, settings), " s")
            shares.append(work / seconds / peak)
            if on_gpu:
                print(f"Its memory: {torch.cuda.max_memory_allocated(device) / 2**30:.1f} GiB")
                torch.cuda.reset_peak_memory_stats(device)
            if mode.accumulate == 1:
                checkpoint = final_checkpoint(Path(folder, name))
                policy = CheckpointPolicy(
                    checkpoint, device, precision=mode.precision, compiled=mode.compiled
                )
                rates = [steps_a_second(evaluator, policy) for _ in range(1 + REPEATS)]
                show(f"Rollouts in {name}", rates[1:], " steps/s")  # The first run compiles.
    return int(not judge("Share of the matmul rate", max(shares), least=0.4))


if __name__ == "__main__":
    sys.exit(main())
