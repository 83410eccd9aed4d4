"""Giving back the memory that MuJoCo needed only to compile a model."""

from __future__ import annotations

import ctypes

import mujoco


def release_compiler_memory() -> None:
    """MuJoCo keeps the last model's source, with its own copy of the meshes and textures.

    That is a quarter of a LIBERO worker's memory. `mj_saveLastXML` fails after this call.
    """
    ctypes.CDLL(mujoco._functions.__file__).mj_freeLastXML()  # The bindings leave it out.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # glibc holds on to freed pages.
        trim(0)
