"""Headless OpenGL for simulators that are built on MuJoCo."""

from __future__ import annotations

import atexit
import os
import sys
from contextlib import nullcontext
from importlib.metadata import version
from typing import Any

from .errors import SetupError
from .gpus import egl_device_in
from .renderers import describe_renderer

RENDERERS = ("cgl",) if sys.platform == "darwin" else ("egl", "osmesa")

_DEBIAN_PACKAGES = {"egl": "libegl1 libgl1 libgl1-mesa-dri", "osmesa": "libosmesa6"}


class GLContext:
    """The process's one OpenGL context. Create it before anything imports `mujoco`."""

    def __init__(self, backend: str) -> None:
        # MuJoCo and PyOpenGL each bind a backend permanently when they are first imported.
        os.environ["MUJOCO_GL"] = backend
        os.environ.pop("PYOPENGL_PLATFORM", None)
        try:
            import mujoco

            with egl_device_in("MUJOCO_EGL_DEVICE_ID") if backend == "egl" else nullcontext():
                self._context = mujoco.GLContext(1, 1)  # Frames go to MuJoCo's own buffers.
            self._context.make_current()
            atexit.register(self._context.free)  # Its destructor would come too late.

            from OpenGL import GL

            device = GL.glGetString(GL.GL_RENDERER).decode()
        except Exception as error:  # A missing library surfaces as almost any kind of error.
            raise SetupError(_explain(backend, error)) from error
        self._renderer = describe_renderer(backend, device)

    def describe(self, *packages: str) -> dict[str, Any]:
        """A simulator's description: this renderer, and the versions of its packages."""
        versions = {package: version(package) for package in (*packages, "mujoco", "numpy")}
        return {"packages": versions, "renderer": self._renderer}


def _explain(backend: str, error: Exception) -> str:
    message = f"The {backend} renderer does not work here ({type(error).__name__}: {error})."
    if backend in _DEBIAN_PACKAGES:
        message += f" On Debian or Ubuntu, run: apt-get install {_DEBIAN_PACKAGES[backend]}"
    return message
