"""Rendering on the GPU that CUDA_VISIBLE_DEVICES names, which EGL itself ignores."""

from __future__ import annotations

import ctypes
import importlib
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

_EGL_CUDA_DEVICE_NV = 0x323A
_MAX_DEVICES = 64


@contextmanager
def egl_device_in(variable: str) -> Iterator[None]:
    """Set the variable by which a simulator chooses its device, unless the user has."""
    if variable in os.environ or (device := _find_egl_device()) is None:
        yield
        return
    os.environ[variable] = str(device)
    try:
        yield
    finally:
        del os.environ[variable]


def import_robosuite_whatever_the_egl_device() -> None:
    """On import, robosuite asserts that EGL's device number is in CUDA_VISIBLE_DEVICES.

    The two number their devices differently, so it would refuse a user's correct choice.
    """
    if (chosen := os.environ.pop("MUJOCO_EGL_DEVICE_ID", None)) is not None:
        try:
            importlib.import_module("robosuite")
        finally:
            os.environ["MUJOCO_EGL_DEVICE_ID"] = chosen


def has_gpu_for_graphics() -> bool:
    """A GPU that MIG has split offers neither Vulkan nor OpenGL."""
    command = ["nvidia-smi", "--query-gpu=mig.mode.current", "--format=csv,noheader"]
    try:
        modes = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL, timeout=60)
    except (OSError, subprocess.SubprocessError):
        return False
    is_given_a_part = os.environ.get("CUDA_VISIBLE_DEVICES", "").startswith("MIG-")
    return not is_given_a_part and any(mode.strip() != "Enabled" for mode in modes.splitlines())


def _find_egl_device() -> int | None:
    """EGL's index of the first visible CUDA device. The two number their devices differently."""
    if not os.environ.get("CUDA_VISIBLE_DEVICES"):
        return None
    try:
        find = ctypes.CDLL("libEGL.so.1").eglGetProcAddress
    except OSError:
        return None
    find.restype = pointer = ctypes.c_void_p
    addresses = find(b"eglQueryDevicesEXT"), find(b"eglQueryDeviceAttribEXT")
    if not all(addresses):
        return None
    list_devices = ctypes.CFUNCTYPE(ctypes.c_uint, ctypes.c_int, pointer, pointer)(addresses[0])
    ask = ctypes.CFUNCTYPE(ctypes.c_uint, pointer, ctypes.c_int, pointer)(addresses[1])
    devices, count, cuda_index = (pointer * _MAX_DEVICES)(), ctypes.c_int(), ctypes.c_ssize_t()
    list_devices(_MAX_DEVICES, devices, ctypes.byref(count))
    for index, device in enumerate(devices[: count.value]):
        if ask(device, _EGL_CUDA_DEVICE_NV, ctypes.byref(cuda_index)) and cuda_index.value == 0:
            return index
    return None
