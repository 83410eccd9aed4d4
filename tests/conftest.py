import gc
import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest
from filelock import FileLock
from hypothesis import settings
from platformdirs import user_cache_path

from probes import TrainConfig, load_config, train
from probes.cli.main import main
from probes.rollout import local
from tests.helpers import QUICK, ROOT, own_interpreter, tampered_python, workers_of

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

PLAIN_LIBERO = """
    import json, types
    sys.modules["robosuite.macros_private"] = types.ModuleType("robosuite.macros_private")
    os.environ["LIBERO_CONFIG_PATH"] = {folder!r}
    import libero.libero as libero
    libero._assets_path_cache = os.environ["MANIPAUDIT_LIBERO_ASSETS"]
    with open(libero.config_file + str(os.getpid()), "w") as file:
        json.dump(libero.get_default_path_dict(), file)
    libero.config_file = file.name
"""


def pytest_collection_finish():
    gc.freeze()  # Otherwise each full collection walks through all of torch.


def pytest_runtest_setup(item):
    if marker := item.get_closest_marker("cuda"):
        import torch

        if torch.cuda.device_count() < (count := marker.kwargs.get("gpus", 1)):
            pytest.skip(f"needs {count} CUDA device{'s' * (count > 1)}")


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    """Tests use a cache of their own, and never the wandb account of whoever runs them."""
    home = tmp_path_factory.mktemp("home")
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's `&` has it ignored.
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("WANDB_")]:
            patch.delenv(name)
        patch.delenv("MUJOCO_GL", raising=False)
        patch.setenv("MANIPAUDIT_CACHE", str(home / "cache"))
        patch.setenv("NETRC", str(home / "netrc"))
        patch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        patch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Keeps Ray on loopback.
        patch.setenv("WANDB_MODE", "disabled")  # Its own tests ask for logger.mode=offline.
        patch.setenv("WANDB_ERROR_REPORTING", "false")
        for folder in ("CONFIG", "CACHE", "DATA"):
            patch.setenv(f"WANDB_{folder}_DIR", str(home / "wandb"))
        yield


@pytest.fixture(autouse=True)
def no_worker_left_behind():
    yield
    assert not workers_of(psutil.Process())


@pytest.fixture
def no_simulator(monkeypatch):
    """Fails the test if a worker starts."""

    def refuse(*_):
        raise AssertionError("a simulator was started")

    monkeypatch.setattr(local, "Worker", refuse)


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)

    @property
    def refusal(self):
        """The one message with which bad input was refused."""
        assert (self.status, self.out, self.err.count("\n")) == (2, "", 1), self.err
        return self.err


@pytest.fixture
def cli(capsys):
    """Runs `manipaudit` in this process."""

    def run(*arguments):
        capsys.readouterr()
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as refusal:  # By argparse.
            status = refusal.code
        return Ran(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def trained(tmp_path_factory, isolated_environment):
    """A short training on the toy benchmark. Copy it before any change."""
    folder = tmp_path_factory.mktemp("trained")
    train(load_config(TrainConfig, [*QUICK, "logger.mode=offline", f"output={folder}"]))
    return folder


@pytest.fixture(scope="session")
def checkpoint(trained):
    return trained / "checkpoints" / "step_0000020.ckpt"


@pytest.fixture(scope="session")
def shared():
    """Material that is kept beside the checkout, and not in it."""
    if not (ROOT.parent / "shared" / "data").is_dir():
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("needs the folder `shared` beside the checkout")
    return ROOT.parent / "shared"


@pytest.fixture(scope="session")
def libero_assets(request, isolated_environment):
    """The folder that the variable names, or else one filled from the shared material."""
    variable = "MANIPAUDIT_LIBERO_ASSETS"
    folder = Path(os.environ.get(variable) or user_cache_path("manipaudit-tests") / "libero-assets")
    if not os.environ.get(variable):
        fill = request.getfixturevalue("shared") / "assets" / "libero-assets"
        subprocess.run([sys.executable, fill, folder], check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(variable, str(folder))
        yield folder


@pytest.fixture(scope="session")
def simpler_assets(request, isolated_environment):
    """The folder that the variable names, or else the shared one, which has three stand-ins."""
    folder = os.environ.get("MS_ASSET_DIR") or request.getfixturevalue("shared") / "assets/simpler"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MS_ASSET_DIR", str(folder))
        yield Path(folder)


@pytest.fixture(scope="session")
def calvin_python():
    return own_interpreter("MANIPAUDIT_TEST_CALVIN_PYTHON", "calvin_env")


@pytest.fixture(scope="session")
def openpi_python():
    """It has the real openpi-client, which pins an old numpy."""
    if not (python := ROOT / ".venv" / "openpi" / "bin" / "python").exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "needs `make test-sims` to install it"
        )
    return python


@pytest.fixture(scope="session")
def plain_libero(tmp_path_factory, libero_assets):
    """An interpreter in which LIBERO is set up as other tools expect, outside the home folder."""
    folder = tmp_path_factory.mktemp("plain_libero")
    (folder / "config.yaml").write_text("{}")
    return tampered_python(folder, PLAIN_LIBERO.format(folder=str(folder)))


@pytest.fixture(scope="session")
def libero_demos(tmp_path_factory, libero_assets):
    """HDF5 files of the first Spatial and Object tasks, each with two demos of 18 steps."""
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "libero_demos"
    with FileLock(folder.with_suffix(".lock")):  # They are slow to record, so processes share them.
        if not folder.exists():
            fresh = tmp_path_factory.mktemp("recording")
            command = [sys.executable, "-m", "tests.libero_recorder", fresh, "2", "18", "0", "10"]
            subprocess.run(command, cwd=ROOT, check=True)
            fresh.rename(folder)
    return folder
