"""Folders that one command at a time may write, on this machine or on any that shares them."""

import _thread
import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLease, Timeout

from probes.envs import InputError

log = logging.getLogger(__name__)

LEASE_SECONDS = 60.0

_LOCK, _LEASE = ".lock", ".lease"


@contextmanager
def locked(folder: Path, wait: bool = False) -> Iterator[None]:
    """Keep other writers out of a folder.

    The OS frees its lock however the process ends. But on some shared file systems that lock holds
    only within a node, so we also keep renewing a lease, which other nodes can see.
    """
    lease = SoftFileLease(
        folder / _LEASE,
        lease_duration=LEASE_SECONDS,
        heartbeat_interval=LEASE_SECONDS / 6,
        on_compromise=lambda _: _stop_writing(folder),
    )
    with ExitStack() as held:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            # It takes a whole lease to tell a node that has died from one that is at work.
            for lock, patience in ((FileLock(folder / _LOCK), 0), (lease, 1.2 * LEASE_SECONDS)):
                _acquire(lock, folder, -1 if wait else patience)
                held.callback(lock.release)
        except Timeout:
            raise InputError(
                f"Another command is writing to {folder}. "
                "Wait for it, or choose another output folder."
            ) from None
        except (FileExistsError, NotADirectoryError, PermissionError) as error:
            raise InputError(
                f"{folder} cannot be used as a folder ({error.strerror}). Choose another."
            ) from error
        yield


def is_being_written(folder: Path) -> bool:
    """It takes no lock. For `LEASE_SECONDS` after a kill, the answer is still yes."""
    try:
        return time.time() - (folder / _LEASE).stat().st_mtime < LEASE_SECONDS
    except OSError:
        return False


def _acquire(lock: BaseFileLock, folder: Path, seconds: float) -> None:
    try:
        lock.acquire(timeout=min(abs(seconds), 0.2))
    except Timeout:
        if not seconds:
            raise
        log.info("Waiting for another command that is writing to %s", folder)
        lock.acquire(timeout=seconds)


def _stop_writing(folder: Path) -> None:
    """As when this job was suspended for longer than its lease, and another took over."""
    log.error("The lock on %s was lost, so this command stops.", folder)
    _thread.interrupt_main()
