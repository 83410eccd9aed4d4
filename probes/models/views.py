"""The distance between two views of a scene, in a backbone's patch features."""

import math
from collections.abc import Sequence

import numpy as np
import numpy.typing as npt
import torch
import torch.nn.functional as F
from torch import Tensor

from probes.models.backbones import load_pretrained
from probes.models.encoder import ImageEncoder
from probes.models.spec import EncoderConfig

View = Sequence[npt.NDArray[np.uint8]]  # A (height, width, 3) frame from each camera.

# Patches, because the CLS token says what is in a scene but little about where it is.
_ENCODING = EncoderConfig(
    frozen=True, feature="patches", image_size=224, antialias=True, statistics="backbone"
)


class ViewComparer:
    """The distance is 1 minus the mean cosine between two views' patches at the same place."""

    def __init__(self, backbone: str, device: torch.device) -> None:
        network = load_pretrained(backbone, None, _ENCODING.image_size)
        self._encoder = ImageEncoder(network, _ENCODING).to(device)
        self._device = device

    @torch.inference_mode()
    def encode(self, view: View) -> Tensor:
        """A vector of length 1. A view is encoded alone, so that equal views give equal vectors."""
        frames = [torch.from_numpy(np.array(frame)[None]).to(self._device) for frame in view]
        patches = F.normalize(self._encoder(frames)[0], dim=1)
        return patches.flatten() / math.sqrt(len(patches))

    @staticmethod
    def distances(encoded: Tensor, vector: Tensor) -> npt.NDArray[np.float64]:
        """The distance from each row of `encoded` to `vector`."""
        # For unit vectors, 1 - cosine is half the squared distance, which suffers less rounding.
        lengths = torch.cdist(encoded, vector[None], compute_mode="donot_use_mm_for_euclid_dist")
        return np.asarray(lengths[:, 0].cpu(), np.float64) ** 2 / 2
