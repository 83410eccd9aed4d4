"""Episodes as MP4 files that a browser can play."""

import io
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import numpy as np
import numpy.typing as npt

from probes.system.files import replacing


def write_video(path: Path, frames: Iterable[npt.NDArray[np.uint8]], fps: float) -> None:
    """Encode (height, width, 3) RGB frames."""
    import av  # It is slow to import, and most runs keep no video.

    encoded = io.BytesIO()
    with av.open(encoded, "w", format="mp4") as container:
        rate = Fraction(fps).limit_denominator(1000)
        stream = container.add_stream("libx264", rate=rate, options={"crf": "18"})
        stream.pix_fmt = "yuv420p"
        for number, frame in enumerate(frames):
            if not number:  # This pixel format, the one that all browsers play, needs even sides.
                stream.height, stream.width = (side + side % 2 for side in frame.shape[:2])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())
    with replacing(path) as file:
        file.write(encoded.getvalue())
