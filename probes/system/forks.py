"""File descriptors that must close when this process ends, even if a policy has forked it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

_withheld: set[int] = set()


@contextmanager
def withheld_from_forks(descriptor: int) -> Iterator[None]:
    _withheld.add(descriptor)
    try:
        yield
    finally:
        _withheld.discard(descriptor)


def _release_in_child() -> None:
    """The numbers stay in use, because the objects that own them may still close them."""
    if _withheld:
        nothing = os.open(os.devnull, os.O_RDWR)
        while _withheld:
            os.dup2(nothing, _withheld.pop(), inheritable=False)
        os.close(nothing)


os.register_at_fork(after_in_child=_release_in_child)
