"""Action heads. `model.head=NAME` chooses the module NAME of this package, which defines `HEAD`."""

import pkgutil
from importlib import import_module
from typing import Any


def head_names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__))


def find_head(name: str) -> Any:
    """A subclass of `Head`. A checkpoint may supply the name, so no other module is imported."""
    if name not in head_names():
        raise ValueError(f"there is no such head. Choose one of {', '.join(head_names())}")
    module = import_module(f"{__name__}.{name}")
    if not hasattr(module, "HEAD"):
        raise ValueError(f"{module.__file__} must end with `HEAD = YourClass`")
    return module.HEAD
