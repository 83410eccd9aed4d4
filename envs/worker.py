"""The worker process: one simulator, answering the engine's calls until the engine goes away.

A call is `[method, arguments]`. Its answer is `["ok", value]`, `["setup", message]` when this
machine cannot run the benchmark, or `["fault", traceback]`. The first call is `open`, which
also gives the descriptor for `wire`'s frames.
"""

from __future__ import annotations

import socket
import traceback
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from . import wire
from .errors import SetupError
from .plugins import known_as_envs
from .registry import find_benchmark, is_plugin


def serve(descriptor: int) -> None:
    """Answer calls on the socket that the engine passed down."""
    with socket.socket(fileno=descriptor) as connection, ExitStack() as stack:
        simulator = frames = None
        for method, arguments in _receive(connection):
            try:
                if simulator is None:
                    if is_plugin(arguments["benchmark"]):  # It may import `envs` at any time.
                        stack.enter_context(known_as_envs())
                    benchmark = find_benchmark(arguments["benchmark"], arguments["bridge"])
                    benchmark.require_installed()
                    protocol = benchmark.configure(arguments["overrides"])
                    simulator = benchmark.open_simulator(protocol, arguments["renderer"])
                    description, frames = simulator.describe(), arguments["frames"]
                    if description["renderer"].get("software"):  # Scenes on a GPU are not cached.
                        simulator.spare_bytes = arguments["spare_bytes"]
                    answer = ["ok", description]
                else:
                    answer = ["ok", getattr(simulator, method)(**arguments)]
            except SetupError as error:
                answer = ["setup", str(error)]
            except Exception:
                answer = ["fault", traceback.format_exc()]
            try:
                connection.sendall(wire.encode(answer, frames))
            except ConnectionError:
                return


def _receive(connection: socket.socket) -> Iterator[Any]:
    with connection.makefile("rb") as stream:
        while header := stream.read(wire.HEADER.size):
            yield wire.decode(stream.read(*wire.HEADER.unpack(header)))
