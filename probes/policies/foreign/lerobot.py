"""A lerobot checkpoint as a policy. It runs in a process of its own, under any interpreter."""

import logging
import os
import pickle
import socket
import subprocess
import sys
import weakref
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from probes.data.readers.lerobot import names_of
from probes.envs import InputError, Observation, Protocol, SetupError, Task
from probes.policies.base import Reply, Request
from probes.policies.config import LeRobotConfig
from probes.policies.foreign.base import ForeignPolicy
from probes.policies.replies import PolicyError
from probes.system import hub
from probes.system.errors import MachineryError, is_gpu_failure, is_machine_fault
from probes.system.files import checksum_of, fingerprint
from probes.system.gpus import has_visible_gpu
from probes.system.machine import policy_threads

log = logging.getLogger(__name__)

_SCRIPT = Path(__file__).resolve().with_name("lerobot_process.py")
_FILES = ("*.json", "*.safetensors", "*.model", "*.txt", "*.jinja")
_NEEDED = ("config.json", "model.safetensors", "*preprocessor.json", "*postprocessor.json")
_IN_A_TRAINING = ("", "pretrained_model", "checkpoints/last/pretrained_model")
_MAX_BATCH = 16
_LIBERO = "libero_panda_osc"
_OWN_LIBERO_PROCESSORS = ("xvla", "cosmos3")  # By lerobot's `make_env_pre_post_processors`.
_INSTALL = (
    "Install lerobot 0.7.1 or later, with this policy's extras, under Python 3.12 or later, and "
    "give that interpreter as policy.python=PATH."
)


class LeRobotPolicy(ForeignPolicy):
    """A policy that needs only the current observation plays whole chunks, in batches.

    Any other is asked at every step, as lerobot's evaluator asks it, with a state for each episode.
    """

    def __init__(self, config: LeRobotConfig, device: str, exact: bool) -> None:
        super().__init__(config, stateful=False)
        self._given = config
        folder, self._revision = _find_checkpoint(config.path)
        files = sorted(path for pattern in _FILES for path in folder.glob(pattern))
        self._checksum = fingerprint({path.name: checksum_of(path) for path in files})
        threads = policy_threads(exact)
        self._load = {"folder": str(folder), "device": device, "threads": threads, "exact": exact}
        self._process: _Process | None = None
        self._playing: set[str] = set()
        self._facts: dict[str, Any] = self._start()
        self._stateful, self.device = self._facts["stateful"], str(self._facts["device"])
        if self._stateful and config.stateful is False:
            raise InputError(f"{self._facts['why_stateful']} Leave out policy.stateful=false.")
        if self._stateful and (config.chunk or config.batch_size):
            raise InputError(
                "This policy is asked for one action at a time. Leave out policy.chunk and "
                "policy.batch_size."
            )
        if device == "auto" and self.device == "cpu" and has_visible_gpu():
            log.warning("This machine has a GPU, but the torch of policy.python cannot use it.")
        self.timeout = config.timeout
        self.max_batch = 1 if exact or self._stateful else config.batch_size or _MAX_BATCH

    def check(self, protocol: Protocol, tasks: Sequence[Task]) -> None:
        kind = self._facts["type"]
        if kind.startswith(_OWN_LIBERO_PROCESSORS) and protocol.action_space.name == _LIBERO:
            raise InputError(
                f"On LIBERO, lerobot's evaluator gives {kind} processors that are not in its "
                "checkpoint, and we do not run those. Evaluate it with lerobot-eval, whose "
                "eval_info.json our other commands read."
            )
        self._config = self._fitted_to(protocol)
        super().check(protocol, tasks)

    def describe(self) -> dict[str, Any]:
        facts, inputs = self._facts, self._config.observation
        return {
            "name": f"lerobot {facts['type']}",
            "lerobot": facts["lerobot"],
            "checkpoint_checksum": self._checksum,
            "revision": self._revision,
            "inputs": inputs.model_dump(mode="json", include={"images", "size", "state"}),
            **super().describe(),
        }

    def act(self, requests: Sequence[Request]) -> Sequence[Reply]:
        try:
            self.open()
        except (
            InputError,
            SetupError,
        ) as error:  # It loaded before, so the policy is not to blame.
            raise MachineryError(f"lerobot's process could not be restarted. {error}") from error
        first = requests[0]
        if self._stateful and first.step and first.handle not in self._playing:
            raise MachineryError("lerobot's process was restarted, and lost this episode's state.")
        self._playing.add(first.handle)
        if self._stateful and self._is_restart(first.handle) and first.step:  # A new subtask.
            self._forget(first.handle)
        seed = int(np.random.SeedSequence([first.seed, first.step]).generate_state(1)[0])
        return self._ask([r.observation for r in requests], [r.handle for r in requests], seed)

    def end(self, handle: str) -> None:
        super().end(handle)
        self._playing.discard(handle)
        self._forget(handle)

    def close(self) -> None:
        if self._process:
            self._process.stop()

    def open(self) -> None:
        if self._process is None or self._process.has_ended:
            self._start()

    def _forget(self, handle: str) -> None:
        if self._stateful and self._process and not self._process.has_ended:
            self._process.call("end", handle=handle)

    def _answer_trial(
        self, observation: Observation, protocol: Protocol, tasks: Sequence[Task]
    ) -> Reply:
        self.open()
        try:
            return self._ask([observation], ["trial"], seed=0)[0]
        finally:
            self.end("trial")

    def _ask(self, observations: list[Observation], handles: list[str], seed: int) -> list[Reply]:
        assert self._process is not None
        messages = [self.conventions.write_observation(seen, False) for seen in observations]
        chunks = self._process.call("act", messages=messages, handles=handles, seed=seed)
        return [Reply(chunk, decisions=None if self._stateful else 1) for chunk in chunks]

    def _start(self) -> dict[str, Any]:
        python = self._given.python or sys.executable
        self._playing.clear()
        self._process = _Process(python)
        try:
            load = {**self._load, "stateful": self._given.stateful}
            return dict(self._process.call("describe", load=load))
        except MachineryError:
            self._process.stop()
            raise
        except PolicyError as error:
            self._process.stop()
            if str(error).startswith(("ModuleNotFoundError", "ImportError")):
                raise SetupError(f"{python} cannot run the policy ({error}). {_INSTALL}") from None
            problem = str(error).partition("\n")[0]
            raise InputError(f"lerobot cannot load {self._given.path}: {problem:.500}") from None

    def _fitted_to(self, protocol: Protocol) -> LeRobotConfig:
        """Fill in the keys and the frames' size from what the checkpoint was trained on."""
        inputs, wanted = self._given.observation, self._facts["images"]
        cameras = {camera.name: camera for camera in protocol.cameras}
        images = dict(inputs.images or {})
        for name in cameras.keys() - images.keys():
            keys = [key for key in wanted if key.rpartition(".")[2] in names_of(name)]
            if not keys and len(wanted) == len(cameras) == 1:
                keys = list(wanted)
            images[name] = keys if len(keys) == 1 and keys not in images.values() else None
        fed = {key[0]: name for name, key in images.items() if key}
        for key in fed.keys() - wanted.keys():
            raise InputError.unknown("image key of the checkpoint", key, wanted)
        lacking = sorted(wanted.keys() - fed.keys())
        if lacking and not (inputs.images and cameras.keys() <= inputs.images.keys()):
            raise InputError(
                f"It is not clear which camera the checkpoint's {lacking[0]} is. Give "
                f"policy.observation.images.CAMERA=KEY, or null, for each of {', '.join(cameras)}."
            )
        changes: dict[str, Any] = {"images": {name: images[name] for name in sorted(images)}}
        if not self._facts["reads_state"]:
            changes["state"] = None
        sizes = {name: tuple(wanted[key]) for key, name in fed.items() if name in cameras}
        is_as_rendered = all(
            size == (cameras[n].height, cameras[n].width) for n, size in sizes.items()
        )
        if inputs.size is None and not is_as_rendered:
            changes["size"], *other_sizes = set(sizes.values())
            if other_sizes:
                raise InputError(
                    f"The checkpoint's cameras have different sizes ({sizes}), and all frames are "
                    "resized to one. Choose it with policy.observation.size."
                )
        return self._given.model_copy(update={"observation": inputs.model_copy(update=changes)})


class _Process:
    """It ends when its socket closes, and so never outlives us for long."""

    def __init__(self, python: str) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._child = subprocess.Popen(
                [python, _SCRIPT, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=2,
                env={"HF_HUB_DISABLE_TELEMETRY": "1", **os.environ},
                start_new_session=True,  # Ctrl-C goes to the command alone, which cleans up.
            )
        self._answers = self._socket.makefile("rb")
        self.stop = weakref.finalize(self, _stop, self._child, self._socket)

    @property
    def has_ended(self) -> bool:
        return self._child.poll() is not None

    def call(self, method: str, **arguments: Any) -> Any:
        try:
            self._socket.sendall(pickle.dumps((method, arguments)))
            kind, value = pickle.load(self._answers)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            self.stop()
            status = self._child.returncode
            raise MachineryError(f"lerobot's process ended with status {status}.") from error
        if kind == "error":
            if is_gpu_failure(value):
                self.stop()  # Only a new process recovers from it.
            raise (MachineryError if is_machine_fault(RuntimeError(value)) else PolicyError)(value)
        return value


def _stop(child: subprocess.Popen[bytes], connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    child.kill()
    child.wait()
    connection.close()


def _find_checkpoint(path: Path) -> tuple[Path, str | None]:
    """The folder with the policy's config.json, and its revision if it is from the hub."""
    revision = None
    if hub.is_hub_name(path):
        with hub.explaining_errors(path.as_posix(), "model", "policy.path"):
            path = hub.snapshot(
                path.as_posix(), "model", _FILES, ignored=["checkpoints/*"], enough=_NEEDED
            )
        revision = path.name
    for folder in (path / name for name in _IN_A_TRAINING):
        if (folder / "config.json").is_file():
            return folder.resolve(), revision
    raise InputError(
        f"Found no config.json in {path}. Give policy.path a lerobot checkpoint, or the output "
        "folder of lerobot-train."
    )
