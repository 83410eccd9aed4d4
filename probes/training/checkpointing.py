"""Saving checkpoints during training, in our format and through our own atomic writes."""

from pathlib import Path
from typing import Any

from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.plugins.io import TorchCheckpointIO

from probes.models import checkpoint as checkpoint_files
from probes.models.checkpoint import Header
from probes.records.sweep import step_name


class CheckpointFiles(TorchCheckpointIO):
    """Lightning's own writer copies from a temporary folder, so a kill can leave half a file."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None
    ) -> None:
        checkpoint_files.write_content(Path(path), checkpoint)

    def load_checkpoint(self, path: str | Path, *_: Any, **__: Any) -> dict[str, Any]:
        return checkpoint_files.read_content(Path(path))


class SaveCheckpoints(Callback):
    """Saves every `every` steps and at the last. Only the latest keeps the optimiser's state."""

    def __init__(self, training_folder: Path, every: int, header: Header) -> None:
        self._folder = training_folder
        self._every = every
        self._header = header

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        step = trainer.global_step
        if step % self._every and step != self._header.final_step:
            return
        earlier = checkpoint_files.list_checkpoints(self._folder)
        name = step_name(step) + checkpoint_files.SUFFIX
        trainer.save_checkpoint(self._folder / checkpoint_files.FOLDER / name, weights_only=False)
        # The last two, in case a kill came between the previous save and its clean-up.
        for path in earlier[-2:] if trainer.is_global_zero else ():
            checkpoint_files.drop_training_state(path)

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        checkpoint.update(self._header.model_dump(), step=trainer.global_step)
