"""The model interface. Training and rollouts know a model through this alone."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from importlib import import_module
from typing import ClassVar, Protocol, Self, TypeVar

import numpy as np
import numpy.typing as npt
from torch import Tensor, nn

from probes.models.batch import Batch
from probes.models.encoder import Augment, ImageEncoder
from probes.models.spec import LossConfig, ProbeConfig, ProbeSpec


class Demos(Protocol):
    """The part of `probes.data.samples.Samples` that a new model takes its spec from."""

    task_table: list[str]

    def __len__(self) -> int: ...
    def of_task(self, key: str) -> Self: ...
    def proprioception(self, indices: npt.NDArray[np.int64]) -> npt.NDArray[np.float32]: ...
    def all_actions(self) -> npt.NDArray[np.float32]: ...


AnyDemos = TypeVar("AnyDemos", bound=Demos)


class Model(nn.Module, ABC):
    """`spec` and the weights are all that a checkpoint keeps of a model."""

    spec: ProbeSpec

    reads_language: ClassVar[bool]
    """Whether it reads an instruction's words. If so, an audit does not count it as a probe."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "reads_language" not in vars(cls):  # An inherited False could mislabel a result.
            raise TypeError(f"{cls.__name__} must set reads_language to True or False.")

    @classmethod
    def download(cls, config: ProbeConfig) -> None:
        """Fetch any pretrained part besides the image encoder, or raise `InputError`."""

    @classmethod
    @abstractmethod
    def untrained(
        cls,
        config: ProbeConfig,
        encoder: ImageEncoder | None,
        cameras: Sequence[str],
        demos: Demos,
        seed: int,
    ) -> Self:
        """A model to train on these demos, whose initial weights follow from `seed`."""

    @classmethod
    @abstractmethod
    def from_spec(cls, spec: ProbeSpec, encoder: ImageEncoder | None) -> Self:
        """A model to load a checkpoint's weights into. It must download nothing."""

    @abstractmethod
    def compute_loss(
        self, batch: Batch, actions: Tensor, config: LossConfig, augment: Augment | None = None
    ) -> Tensor:
        """The scalar loss for the demos' (batch, chunk, action) actions."""

    @abstractmethod
    def sample_actions(self, batch: Batch) -> Tensor:
        """(batch, chunk, action) actions, in the simulator's units."""

    def training_sets(self, demos: AnyDemos) -> list[AnyDemos]:
        """Each optimiser step takes one batch from each of these sets, and sums the losses."""
        return [demos]

    def image_encoders(self) -> list[ImageEncoder]:
        return [module for module in self.modules() if isinstance(module, ImageEncoder)]

    def compile_encoders(self) -> None:
        """The image encoders do nearly all of the work. They compile on their first batch."""
        for encoder in self.image_encoders():
            encoder.compiled = True


def find_model(config: ProbeConfig) -> type[Model]:
    model_class: type[Model] = import_module(f"probes.models.{config.kind}").MODEL
    return model_class
