"""A frozen encoder's features, computed once and kept in the cache folder."""

from pathlib import Path

import numpy as np
import torch

from probes.data.samples import Samples
from probes.models.base import Model
from probes.models.checkpoint import hash_weights
from probes.models.devices import float32_arithmetic
from probes.models.spec import EncoderConfig
from probes.system.cache import CACHE_ABOUT, cache_entry
from probes.system.files import fingerprint, replacing, write_json
from probes.system.locks import locked
from probes.system.progress import progress_bar

_BATCH = 16


def cached_features(model: Model, samples: Samples, device: torch.device) -> Path:
    """A .npy file of (samples, tokens, width) float16 features."""
    encoder, spec = model.image_encoders()[0], model.spec  # Frozen ones are all the same.
    preprocessing = spec.config.model_dump(include={*EncoderConfig.model_fields})
    content = samples.store.checksum(samples.demos)
    # The weights are hashed, so their revision adds nothing.
    architecture = {k: v for k, v in (spec.architecture or {}).items() if k != "revision"}
    inputs = [samples.identity, content, spec.cameras, architecture, preprocessing]
    folder = cache_entry("features", fingerprint(hash_weights(encoder.state_dict(), inputs)))
    path = folder / "features.npy"
    shape = (len(samples), len(spec.cameras) * encoder.tokens_per_camera, encoder.width)
    with locked(folder, wait=True):
        if _is_complete(path, shape):
            return path
        about = {"backbone": spec.config.backbone, "demos": samples.store.folder.name}
        write_json(folder / CACHE_ABOUT, about)
        encoder.to(device)
        with (
            replacing(path) as stream,
            torch.inference_mode(),
            float32_arithmetic(tf32=False),  # Trainings in any precision share the cache.
            progress_bar("Encoding demos", len(samples), "frame") as bar,
        ):
            header = {"descr": "<f2", "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(stream, header)
            for start in range(0, len(samples), _BATCH):
                indices = np.arange(start, min(start + _BATCH, len(samples)))
                frames = [samples.images(indices, camera) for camera in spec.cameras]
                features = encoder([torch.from_numpy(batch).to(device) for batch in frames])
                stream.write(features.half().cpu().numpy().tobytes())
                bar.update(len(indices))
    return path


def _is_complete(path: Path, shape: tuple[int, ...]) -> bool:
    try:
        return bool(np.load(path, mmap_mode="r").shape == shape)
    except (EOFError, OSError, ValueError):
        return False
