"""The error for faults of the machinery, and one-line descriptions of other errors."""

import errno
import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # Every command imports this module, and `claim` must be quick.
    from pydantic import ValidationError

# OS errors that mean a full or failing machine, and not a wrong path.
MACHINE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.ENOMEM)
_GPU_FAILURES = ("CUDA error", "CUDA_ERROR_", "CUBLAS_STATUS_", "CUDNN_STATUS_")


class MachineryError(Exception):
    """Something failed that says nothing about the policy: a worker, a connection, the disk.

    An episode that meets one has no outcome and is tried again. A command that ends with one exits
    with 1, and resumes when it is run again.
    """


def first_problem(error: "ValidationError") -> str:
    """The first of pydantic's validation errors, in one line."""
    problem = error.errors()[0]
    key = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "missing":
        return f"{key} is missing"
    if problem["type"] == "extra_forbidden":
        return f"{key} is not a known key"
    reason = problem["msg"].removeprefix("Value error, ")
    if not key:
        return reason
    if problem["type"] == "value_error" and isinstance(problem["input"], dict):
        return f"{key}: {reason}"  # A rule about a whole section, which is too long to show.
    return f"{key} is {problem['input']!r:.80}: {reason[0].lower()}{reason[1:]}"


def is_out_of_memory(error: BaseException) -> bool:
    """Includes the `RuntimeError` with which torch and JAX report a lack of memory."""
    if isinstance(error, RuntimeError):
        signs = ("out of memory", "allocate memory", "memoryerror")
        return any(sign in str(error).lower() for sign in signs)
    return isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM


def is_gpu_failure(text: str) -> bool:
    """After most such errors every later call on the GPU fails too, whichever episode it is for."""
    return any(sign in text for sign in _GPU_FAILURES)


def is_machine_fault(error: BaseException) -> bool:
    """A lack of memory, disk space or open files, or a GPU's failure. Only its text may tell."""
    codes = (*MACHINE_ERRNOS, errno.EMFILE)
    has_text = is_gpu_failure(str(error)) or any(os.strerror(code) in str(error) for code in codes)
    return has_text or getattr(error, "errno", None) in codes or is_out_of_memory(error)


def one_line(error: BaseException) -> str:
    """An exception's type and the first line of its message."""
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
