"""`model.per_task`: a separate probe for each task, trained side by side and saved in one file."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Self, cast

import torch
from torch import Tensor, nn

from probes.models.base import AnyDemos, Demos, Model
from probes.models.batch import Batch
from probes.models.encoder import Augment, ImageEncoder
from probes.models.probe import Probe, make_spec
from probes.models.spec import LossConfig, ProbeConfig, ProbeSpec


class ProbePerTask(Model):
    """The probes share no weights or batches, so each ends as it would if it were trained alone."""

    reads_language = False

    def __init__(self, spec: ProbeSpec, members: Sequence[Probe]) -> None:
        super().__init__()
        self.spec = spec
        self.members = nn.ModuleList(members)

    @classmethod
    def untrained(
        cls,
        config: ProbeConfig,
        encoder: ImageEncoder | None,
        cameras: Sequence[str],
        demos: Demos,
        seed: int,
    ) -> Self:
        members = [
            Probe.untrained(config, deepcopy(encoder), cameras, demos.of_task(key), seed)
            for key in demos.task_table
        ]
        spec = make_spec(config, encoder, cameras, demos)
        return cls(spec.model_copy(update={"members": [probe.spec for probe in members]}), members)

    @classmethod
    def from_spec(cls, spec: ProbeSpec, encoder: ImageEncoder | None) -> Self:
        return cls(spec, [Probe(member, deepcopy(encoder)) for member in spec.members or ()])

    def training_sets(self, demos: AnyDemos) -> list[AnyDemos]:
        return [demos.of_task(key) for key in self.spec.tasks]

    def compute_loss(
        self, batch: Batch, actions: Tensor, config: LossConfig, augment: Augment | None = None
    ) -> Tensor:
        (key,) = set(batch.task_keys)  # A batch comes from one of the training sets.
        return self._probe_for(key).compute_loss(batch, actions, config, augment)

    def sample_actions(self, batch: Batch) -> Tensor:
        """Each probe gets the whole batch, because the batch's shape can change the last bits."""
        keys = batch.task_keys
        actions = {
            key: self._probe_for(key).sample_actions(batch._replace(task_keys=[key] * len(keys)))
            for key in set(keys)
        }
        return torch.stack([actions[key][row] for row, key in enumerate(keys)])

    def _probe_for(self, key: str) -> Probe:
        return cast(Probe, self.members[self.spec.task_index(key)])


MODEL = ProbePerTask
