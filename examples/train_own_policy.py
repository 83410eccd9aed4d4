"""Trains a small PyTorch policy on our demos with Lightning, and evaluates it as it learns.

manipaudit collect benchmark=toy tasks=[0] data.demos=100 data.stride=2 output=runs/demos
python examples/train_own_policy.py runs/demos
"""

import sys
from collections.abc import Sequence
from typing import Any

import lightning
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, default_collate

import probes

CHUNK, ACTION_WIDTH, KEYPOINTS = 4, 4, 8


class Model(lightning.LightningModule):
    """It finds a few keypoints in the image, and maps those and the hand's state to actions."""

    def __init__(self) -> None:
        super().__init__()
        self.heat = nn.Conv2d(3, KEYPOINTS, kernel_size=1)
        self.head = nn.Sequential(
            *(nn.Linear(2 * KEYPOINTS + 4, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU()),
            nn.Linear(128, CHUNK * ACTION_WIDTH),
        )

    def forward(self, batch: dict[str, Any]) -> Tensor:
        heat = self.heat(batch["images"]["top"].permute(0, 3, 1, 2) / 16)
        weights = heat.flatten(2).softmax(dim=2).view_as(heat)
        ramp = torch.linspace(-2, 2, heat.shape[-1], device=self.device)
        inputs = [weights.sum(2) @ ramp, weights.sum(3) @ ramp, batch["proprioception"]]
        actions: Tensor = self.head(torch.cat(inputs, dim=1))
        return actions.view(-1, CHUNK, ACTION_WIDTH)

    def training_step(self, batch: dict[str, Any]) -> Tensor:
        return nn.functional.smooth_l1_loss(self(batch), batch["actions"], beta=0.1)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=5e-3)


class ModelPolicy(probes.Policy):
    max_batch = 64

    def __init__(self, model: Model) -> None:
        self.model = model

    @torch.no_grad()  # `act` is called on a thread of its own, which has gradients on.
    def act(self, requests: Sequence[probes.Request]) -> list[probes.Reply]:
        batch = default_collate([vars(request.observation) for request in requests])
        chunks = self.model(self.model.transfer_batch_to_device(batch, self.model.device, 0))
        return [probes.Reply(chunk) for chunk in chunks.cpu().numpy()]


class Evaluate(lightning.Callback):
    def __init__(self, evaluator: probes.Evaluator, every: int) -> None:
        self.evaluator = evaluator
        self.every = every

    def on_train_batch_end(self, trainer: Any, model: Any, *_: Any) -> None:
        if trainer.global_step % self.every == 0:
            result = self.evaluator.evaluate(ModelPolicy(model.eval()), step=trainer.global_step)
            model.train()
            print(f"Step {trainer.global_step}: {result.score:.0%} of {result.episodes} episodes")


def main(demos: str) -> None:
    lightning.seed_everything(0)
    loader = DataLoader(probes.load_demos(demos, chunk=CHUNK), batch_size=64, shuffle=True)
    # The test episodes are kept for the final model.
    plan = ["benchmark=toy", "tasks=[0]", "split=validation", "episodes=20"]
    with probes.Evaluator(plan) as evaluator:
        trainer = lightning.Trainer(
            max_steps=600, devices=1, callbacks=[Evaluate(evaluator, every=200)], barebones=True
        )
        trainer.fit(Model(), loader)


if __name__ == "__main__":
    main(sys.argv[1])
