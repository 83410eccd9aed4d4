"""The default head: an MLP that regresses the whole chunk."""

import torch.nn.functional as F
from torch import Tensor, nn

from probes.models.batch import Noise
from probes.models.head import Head, mlp
from probes.models.spec import LossConfig, ProbeConfig


class MlpHead(Head, nn.Sequential):
    """It is itself the sequence of layers, because checkpoints name them `head.0`, `head.2`..."""

    def __init__(self, config: ProbeConfig, context_width: int, action_width: int) -> None:
        super().__init__(config, context_width, action_width)
        widths = [context_width, *config.hidden, config.chunk * action_width]
        self.extend(mlp(widths, config.layer_norm))

    def compute_loss(
        self, context: Tensor, actions: Tensor, noise: Noise, config: LossConfig
    ) -> Tensor:
        predicted = self.sample_actions(context, noise).float()
        if config.loss == "mse":
            return F.mse_loss(predicted, actions)
        return F.smooth_l1_loss(predicted, actions, beta=config.smooth_l1_beta)

    def sample_actions(self, context: Tensor, noise: Noise) -> Tensor:
        flat: Tensor = self(context)
        return flat.view(-1, *self.chunk_shape)


HEAD = MlpHead
