"""A flow-matching head, which carries Gaussian noise to a chunk of actions in a few Euler steps."""

import torch
import torch.nn.functional as F
from einops import rearrange, repeat
from pydantic import PositiveInt
from torch import Tensor, nn

from probes.models.batch import Noise
from probes.models.head import Head, mlp
from probes.models.spec import LossConfig, ProbeConfig
from probes.system.sections import Section


class FlowSettings(Section):
    """The `model.head_settings` keys, which configs/model/dinov2_flow.yaml explains."""

    steps: PositiveInt = 10
    width: PositiveInt = 256
    draws: PositiveInt = 4


class FlowHead(Head):
    """At time t the path is at (1 - t) * noise + t * actions.

    The network predicts the path's end, from which the velocity follows. To predict the velocity
    itself, a small MLP would have to pass the noise through all of its layers.
    """

    Settings = FlowSettings

    def __init__(self, config: ProbeConfig, context_width: int, action_width: int) -> None:
        super().__init__(config, context_width, action_width)
        self._settings = FlowSettings.model_validate(config.head_settings)
        width, self._values = self._settings.width, config.chunk * action_width
        # The trunk runs once for each observation, and only the denoiser at every Euler step.
        self.trunk = mlp([context_width, *config.hidden, width], config.layer_norm)
        self.path_embedding = nn.Linear(self._values + 1, width)
        self.denoiser = nn.Sequential(nn.ReLU(), *mlp([width, width, self._values]))

    def compute_loss(
        self, context: Tensor, actions: Tensor, noise: Noise, config: LossConfig
    ) -> Tensor:
        """Always the squared error, because the flow's velocity is a conditional mean."""
        draws = self._settings.draws
        end = repeat(actions, "batch chunk action -> batch draws (chunk action)", draws=draws)
        start, time = noise.normal(draws, self._values), noise.uniform(draws, 1)
        observed = rearrange(self.trunk(context), "batch width -> batch 1 width")
        predicted = self._predict_end(observed, (1 - time) * start + time * end, time)
        return F.mse_loss(predicted.float(), end)

    def sample_actions(self, context: Tensor, noise: Noise) -> Tensor:
        steps, observed = self._settings.steps, self.trunk(context)
        position = noise.normal(self._values)
        for step in range(steps):
            time = position.new_full((len(position), 1), step / steps)
            velocity = (self._predict_end(observed, position, time) - position) / (1 - time)
            position = position + velocity / steps
        return position.view(-1, *self.chunk_shape)

    def _predict_end(self, observed: Tensor, position: Tensor, time: Tensor) -> Tensor:
        """(..., width), (..., chunk * action) and (..., 1) to (..., chunk * action)."""
        # Early on, the position is mostly noise. Scaling it by the time saves learning that.
        path = self.path_embedding(torch.cat([time * position, time], dim=-1))
        end: Tensor = self.denoiser(observed + path)
        return end


HEAD = FlowHead
