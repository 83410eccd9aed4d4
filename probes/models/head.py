"""The interface of an action head. docs/guides/new-head.md shows how to add one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from typing import ClassVar

from torch import Tensor, nn

from probes.models.batch import Noise
from probes.models.spec import LossConfig, ProbeConfig
from probes.system.sections import Section


class Head(nn.Module, ABC):
    """Turns a (batch, context_width) summary of the observation into a chunk of actions.

    Actions are standardised, with shape (batch, chunk, action). Every random draw must come from
    `noise`, or else results would depend on batching and on where a training was resumed.
    """

    Settings: ClassVar[type[Section]] = Section
    """The keys of `model.head_settings`, with their defaults."""

    def __init__(self, config: ProbeConfig, context_width: int, action_width: int) -> None:
        super().__init__()
        self.chunk_shape = (config.chunk, action_width)

    @abstractmethod
    def compute_loss(
        self, context: Tensor, actions: Tensor, noise: Noise, config: LossConfig
    ) -> Tensor:
        """A scalar: the mean over the batch."""

    @abstractmethod
    def sample_actions(self, context: Tensor, noise: Noise) -> Tensor:
        """Each row's actions must depend on that row alone."""


def mlp(widths: Sequence[int], layer_norm: bool = False) -> nn.Sequential:
    """Linear layers from the first width to the last, with a ReLU between each two."""
    layers: list[nn.Module] = []
    for before, after in pairwise(widths[:-1]):
        normalisation = [nn.LayerNorm(after)] if layer_norm else []
        layers += [nn.Linear(before, after), *normalisation, nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(widths[-2], widths[-1]))
