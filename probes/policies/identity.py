"""Hashes of what decides a user's policy: its weights, the files that it names, and its code.

They are found by following the policy's attributes, and the variables that its methods use.
"""

import functools
import inspect
import sys
import zlib
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from probes.policies.imports import imported_files, is_users_module
from probes.records.identity import Identity
from probes.system.files import checksum_of, fingerprint, stamp

_MOST_OBJECTS = 100_000
_MOST_FILES = 1000  # Of one folder.
_NAME_DEPTH = 3  # Arrays that lie deeper share the name of what holds them.
_WEIGHT_SUFFIXES = {
    *(".bin", ".ckpt", ".gguf", ".msgpack", ".npy", ".npz", ".onnx", ".pkl", ".pt", ".pth"),
    ".safetensors",
}

_Name = tuple[str, ...]


class Identifier:
    """`roots` are the objects to start from, by name. `output` is the run's own folder."""

    def __init__(self, roots: dict[str, Any], output: Path) -> None:
        self._roots = roots
        self._folder, self._output = Path.cwd(), output.absolute()
        self._fixed: dict[str, str] = {}
        # Weights can take gigabytes, so they are hashed again only if they seem to have changed.
        self._parameters: dict[tuple[int, ...], int] = {}
        self._hash_file = functools.cache(_hash_file)

    def identify(self, rehash: bool = False) -> Identity:
        """Give `rehash` after loading weights, as a write to `parameter.data` leaves no trace."""
        if rehash:
            self._parameters.clear()
        arrays: dict[str, list[int]] = defaultdict(list)
        files: dict[str, Path] = {}
        modules: set[str] = set()
        for path, value in _walk(self._roots):
            name = ".".join(path[:_NAME_DEPTH])
            if _is_a(value, "torch.nn", "Module"):
                arrays[f"the weights of {name}"] += map(self._hash_parameter, value.parameters())
                arrays[f"the buffers of {name}"] += map(_hash_array, value.buffers())
            elif _is_array(value):
                arrays[name].append(_hash_array(value))
            elif issubclass(type(value), str | Path):
                files |= self._files_at(str(value), name)
            modules |= self._note_code(value)
        for name, file in imported_files(modules).items():
            self._fixed.setdefault(f"the module {name}", self._stamped_hash(file))
        state: dict[str, str] = {
            name: fingerprint(hashes) for name, hashes in arrays.items() if hashes
        }
        for name, file in files.items():
            kind = self._fixed if file.suffix in _WEIGHT_SUFFIXES else state
            kind.setdefault(name, self._stamped_hash(file))
        return Identity(fixed=dict(self._fixed), mutable={**state})

    def _hash_parameter(self, parameter: Any) -> int:
        with suppress(RuntimeError):  # Some tensors have no storage, or no version.
            stamp = (id(parameter), parameter.data_ptr(), parameter._version)
            if stamp not in self._parameters:
                self._parameters[stamp] = _hash_array(parameter)
            return self._parameters[stamp]
        return _hash_array(parameter)

    def _note_code(self, value: Any) -> set[str]:
        """Its modules. Of the main script only the policy's functions count, not its settings."""
        if type(value) is FunctionType and value.__module__ == "__main__":
            with suppress(OSError):
                source = zlib.crc32(inspect.getsource(value).encode())
                self._fixed.setdefault(f"the code of {value.__qualname__}", f"{source:08x}")
        if type(value) is ModuleType:
            return {value.__name__}
        is_code = type(value) is FunctionType or issubclass(type(value), type)
        return {str(value.__module__)} if is_code else set()

    def _files_at(self, text: str, name: str) -> dict[str, Path]:
        """The file that `text` names, or the weights in the folder that it names."""
        with suppress(OSError, RuntimeError, ValueError):  # Most text is no path at all.
            path = self._folder / Path(text).expanduser()
            if path.is_file() and path.suffix != ".log":
                return {f"the file of {name}": path}
            holds_us = any(p.is_relative_to(path.resolve()) for p in (self._folder, self._output))
            if path.is_dir() and not holds_us:
                weights = (p for p in islice(path.rglob("*"), _MOST_FILES) if p.is_file())
                return {
                    f"{p.relative_to(path)} in the folder of {name}": p
                    for p in weights
                    if p.suffix in _WEIGHT_SUFFIXES and p.name != "actions.bin"  # Not weights.
                }
        return {}

    def _stamped_hash(self, path: Path) -> str:
        try:
            return self._hash_file(path, *stamp(path))
        except OSError:
            return "unreadable"


def _walk(roots: dict[str, Any]) -> Iterator[tuple[_Name, Any]]:
    """Each object once, under its shortest name. It calls no code of theirs."""
    waiting: deque[tuple[_Name, Any]] = deque(((name,), value) for name, value in roots.items())
    seen = {id(value): value for value in roots.values()}
    while waiting:
        path, value = waiting.popleft()
        yield path, value
        for key, part in _parts(value):
            is_plain = part is None or type(part) in (bool, int, float, bytes)
            is_new = type(part) is str or id(part) not in seen
            if is_new and not is_plain and len(seen) + len(waiting) < _MOST_OBJECTS:
                seen[id(part)] = part
                waiting.append(((*path, key) if key else path, part))


def _parts(value: Any) -> Sequence[tuple[str, Any]]:
    kind = type(value)
    if issubclass(kind, dict):
        items = enumerate(list(islice(dict.items(value), _MOST_OBJECTS)))
        return [(key if type(key) is str else str(i), part) for i, (key, part) in items]
    if issubclass(kind, list | tuple):
        return [(str(i), part) for i, part in enumerate(value[:_MOST_OBJECTS])]
    if kind is MethodType:
        return [("", value.__self__), ("", value.__func__)]
    if kind is functools.partial:
        return [("", value.func), ("", value.args), ("", value.keywords)]
    if kind is FunctionType:
        return _variables_of(value)
    if issubclass(kind, type):
        owners = [owner for owner in value.__mro__ if is_users_module(owner.__module__)]
        members = [item for owner in owners for item in vars(owner).items()]
        return [(k, v) for k, v in members if not k.endswith("__") or type(v) is FunctionType] + [
            ("", owner) for owner in owners
        ]
    if _is_a(value, "torch.nn", "Module"):
        return [part for named in value.named_modules() for part in _beside_weights(*named)]
    # A logger or a thread leads to every other one.
    if kind is ModuleType or kind.__module__.partition(".")[0] in sys.stdlib_module_names - {
        "types"
    }:
        return []
    with suppress(AttributeError, TypeError):
        return [*list(object.__getattribute__(value, "__dict__").items()), ("", kind)]
    return []


def _beside_weights(name: str, module: Any) -> list[tuple[str, Any]]:
    """A torch module's class and, if it is the user's, attributes such as numpy statistics."""
    attributes = vars(module).items() if is_users_module(type(module).__module__) else ()
    return [("", type(module))] + [
        (f"{name}.{key}".lstrip("."), part)
        for key, part in attributes
        if key not in ("_parameters", "_buffers", "_modules")
    ]


def _variables_of(function: FunctionType) -> list[tuple[str, Any]]:
    """What a function has in its closure and, if it is the user's, the globals that it names."""
    variables = []
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # An empty cell.
            variables.append((name, cell.cell_contents))
    if is_users_module(function.__module__):
        names = (name for name in _names_in(function.__code__) if name in function.__globals__)
        variables += [(name, function.__globals__[name]) for name in names]
    return variables


def _names_in(code: CodeType) -> list[str]:
    inner = (_names_in(constant) for constant in code.co_consts if type(constant) is CodeType)
    return [*code.co_names, *(name for names in inner for name in names)]


def _is_a(value: Any, module: str, name: str) -> bool:
    """It imports nothing: no object can be of a library that has not been imported."""
    kind = getattr(sys.modules.get(module), name, None)
    return kind is not None and issubclass(type(value), kind)


def _is_array(value: Any) -> bool:
    if issubclass(type(value), np.ndarray):
        return not value.dtype.hasobject
    return _is_a(value, "torch", "Tensor") or type(value).__module__.startswith("jaxlib")


def _hash_array(array: Any) -> int:
    with suppress(Exception):  # It may hold no data, or be sparse, sharded or quantised.
        if _is_a(array, "torch", "Tensor"):
            array = array.detach().cpu().contiguous().flatten().view(sys.modules["torch"].uint8)
        if not (array := np.ascontiguousarray(array)).dtype.hasobject:
            return zlib.crc32(array.reshape(-1).view(np.uint8).data)
    return 0


def _hash_file(path: Path, *_stamp: int) -> str:
    return checksum_of(path)
