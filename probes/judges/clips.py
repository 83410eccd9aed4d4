"""Choosing, hashing and reading a clip's frames."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from probes.data.frames import Frames
from probes.data.readers.base import reading, require_size

_LONGEST_SIDE = 768


def evenly(length: int, count: int) -> list[int]:
    """`count` evenly spaced positions, with the first and the last. Short clips repeat some."""
    return [round(i * (length - 1) / (count - 1)) for i in range(count)]


def shrunk(frame: Frames) -> Frames:
    image = Image.fromarray(frame)
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    return np.asarray(image)


def hash_frames(frames: Sequence[Frames], fps: float) -> str:
    digest = hashlib.sha256(f"{frames[0].shape} {fps}".encode())
    for frame in frames:
        digest.update(np.ascontiguousarray(frame).data)
    return digest.hexdigest()[:16]


def read_video(path: Path, wanted: Sequence[int] | None = None) -> list[Frames]:
    """All the frames of an MP4 file, or those at the `wanted` positions, each once."""
    import av  # A report reads verdicts without it.

    frames: list[Frames] = []
    # Naming the format keeps FFmpeg from following a playlist to other files or hosts.
    with reading(path), av.open(path, format="mp4") as container:
        stream, count = container.streams.video[0], 0
        for count, frame in enumerate(container.decode(stream), 1):
            if wanted is None or count - 1 in wanted:
                frames.append(np.asarray(frame.to_ndarray(format="rgb24"), np.uint8))
                require_size(str(path), len(frames) * frames[0].nbytes)
        if count < max(stream.frames, max(wanted or [-1]) + 1):
            raise ValueError(f"it ends after {count} frames")
    return frames
