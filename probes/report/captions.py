"""A replayed episode's frames: the cameras side by side, above a caption."""

import textwrap
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from probes.data.frames import Frames

_CHARACTER_WIDTH = 0.55  # Of the font's size, on average.
_MOST_LINES = 4


def captioned(
    views: Sequence[Sequence[Frames]], captions: Sequence[tuple[str, str]], height: int | None
) -> Iterator[Frames]:
    """Each view has a frame from each camera, and each caption an instruction and a status."""
    height = height or max(len(frame) for frame in views[0])
    widths = [round(frame.shape[1] * height / len(frame)) for frame in views[0]]
    size = max(9, height // 20)
    font, line_height = ImageFont.load_default(size), round(1.3 * size)
    columns = max(1, int((sum(widths) - size) / (_CHARACTER_WIDTH * size)))
    wrapped = {
        text: textwrap.wrap(text, columns, max_lines=_MOST_LINES, placeholder="...")
        for text, _ in captions
    }
    lines = 1 + max(map(len, wrapped.values()))
    for frames, (instruction, status) in zip(views, captions, strict=True):
        canvas = Image.new("RGB", (sum(widths), height + lines * line_height + size // 2))
        for number, (frame, width) in enumerate(zip(frames, widths, strict=True)):
            canvas.paste(Image.fromarray(frame).resize((width, height)), (sum(widths[:number]), 0))
        for number, line in enumerate([status, *wrapped[instruction]]):
            corner = (size // 2, height + size // 4 + number * line_height)
            ImageDraw.Draw(canvas).text(corner, line, "white" if number else "gold", font)
        yield np.asarray(canvas)
