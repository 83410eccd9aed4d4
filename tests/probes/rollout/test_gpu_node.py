"""What goes wrong on a GPU node. Where there is none, a script stands in for nvidia-smi."""

import json
import os
import subprocess
import sys

import pytest

from envs.simpler import vulkan
from probes.models import devices
from probes.rollout import local
from probes.system import machine
from tests.helpers import ROOT, SHORT, Scripted, mentions, run_short
from tests.workers import patched_toy

GIB = 2**30
ONE_EPISODE = ["policy=random", "episodes=1", "benchmark.horizon=2", "workers=1"]


@pytest.fixture
def nvidia_smi(tmp_path, monkeypatch):
    """Takes each GPU's free MiB."""

    def install(*free, mig="Disabled"):
        gpus = [
            {
                "index": i,
                "uuid": f"GPU-{i}a",
                "name": "H100",
                "memory.free": f,
                "mig.mode.current": mig,
            }
            for i, f in enumerate(free)
        ]
        (script := tmp_path / "nvidia-smi").write_text(
            f"#!{sys.executable} -S\nimport sys\n"
            "fields = sys.argv[1].partition('=')[2].split(',')\n"
            f"for gpu in {gpus!r}:\n    print(*map(gpu.get, fields), sep=', ')\n"
        )
        script.chmod(0o755)

    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    for module in (local, devices):
        module._warn_if_a_gpu_is_unused.cache_clear()
    return install


@pytest.mark.parametrize(
    ("free", "visible", "workers"),
    [
        ([8192], None, 4),
        ([8192, 80_000], None, 8),
        ([8192, 80_000], "1", 39),
        ([8192, 80_000], "GPU-0a", 4),
        ([100], None, 1),
        (["[N/A]"], None, 64),
        ([8192], "", 64),
    ],
)
def test_the_default_workers_fit_the_gpus_memory(nvidia_smi, monkeypatch, free, visible, workers):
    nvidia_smi(*free)
    monkeypatch.setattr(machine, "usable_cores", lambda: 64)
    monkeypatch.setattr(machine, "usable_memory", lambda: 999 * GIB)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert machine.default_workers(2 * GIB) == workers


@pytest.mark.parametrize("variable", ["SRUN_CPUS_PER_TASK", "SLURM_CPUS_PER_TASK"])
def test_slurms_grant_bounds_the_cores_even_where_nothing_enforces_it(monkeypatch, variable):
    monkeypatch.setenv(variable, "1")
    assert machine.usable_cores() == 1


@pytest.mark.parametrize(("mig", "uses_lavapipe"), [("Enabled", True), ("Disabled", False)])
def test_under_mig_vulkan_is_in_software(nvidia_smi, monkeypatch, tmp_path, mig, uses_lavapipe):
    nvidia_smi(8192, mig=mig)
    (driver := tmp_path / "share/vulkan/icd.d/lvp_icd.x86_64.json").parent.mkdir(parents=True)
    driver.touch()
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.delenv("VK_ICD_FILENAMES", raising=False)
    assert list(vulkan.find_driver().values()) == [str(driver)] * uses_lavapipe


def test_the_device_and_renderer_are_logged_once_and_an_idle_gpu_is_warned_of(
    nvidia_smi, cli, tmp_path, monkeypatch, trained
):
    nvidia_smi(8192)
    monkeypatch.setattr(devices.torch.cuda, "is_available", lambda: False)
    in_software = """
        renderer = {"backend": "egl", "device": "llvmpipe", "software": True}
        Toy.describe = lambda _: {"packages": {}, "renderer": renderer}
    """
    python = patched_toy(tmp_path, in_software).partition("=")[2]
    monkeypatch.setattr(local, "Worker", lambda _, *rest, start=local.Worker: start(python, *rest))
    monkeypatch.setattr(local.LocalPool, "_open", _always("numpy", local.LocalPool._open))
    ran = cli("eval", f"run={trained}", *SHORT, f"output={tmp_path / 'run'}")
    assert ran.status == 0
    for fact in ("Rendering with egl on llvmpipe", "runs on cpu", "in software", "torch cannot"):
        assert ran.err.count(fact) == 1


def _always(renderer, open_worker):
    return lambda pool, slot, _: open_worker(pool, slot, renderer)


def test_workers_that_die_together_count_as_one_fault_in_a_row(tmp_path):
    """As when the GPU runs out of memory. Five faults in a row would stop the run."""
    die_together = f"""
        import pathlib
        reset, folder = Toy.reset, pathlib.Path({str(tmp_path)!r})
        def reset_or_die(simulator, episode):
            if not (mark := folder / f"died_{{episode.index}}").exists():
                mark.touch()
                while len(list(folder.glob("died_*"))) < 5:
                    time.sleep(0.01)
                os._exit(1)
            return reset(simulator, episode)
        Toy.reset = reset_or_die
    """
    python = patched_toy(tmp_path, die_together)
    summary = run_short(tmp_path / "run", Scripted(), python, "episodes=5", "workers=5")
    assert (summary["statuses"], summary["faults"]) == ({"ok": 5}, 5)


@pytest.mark.sims
@pytest.mark.parametrize("visible", ["5", pytest.param(None, marks=pytest.mark.cuda)])
def test_libero_takes_the_users_egl_device(cli, tmp_path, monkeypatch, libero_assets, visible):
    """robosuite asserts that the EGL device's number occurs in CUDA_VISIBLE_DEVICES."""
    monkeypatch.setenv("MUJOCO_EGL_DEVICE_ID", "0")
    monkeypatch.setenv(
        "CUDA_VISIBLE_DEVICES", visible or os.environ.get("CUDA_VISIBLE_DEVICES", "0")
    )
    plan = ["benchmark=libero_goal", "tasks=[7]", "benchmark.renderer=egl", *ONE_EPISODE]
    ran = cli("eval", *plan, f"output={tmp_path}")
    assert ran.status == 0, ran.err


@pytest.mark.cuda
@pytest.mark.sims
@pytest.mark.parametrize("benchmark", ["metaworld_mt10", "libero_goal"])
def test_workers_render_on_the_gpu(tmp_path, cli, libero_assets, benchmark):
    ran = cli("eval", f"benchmark={benchmark}", "tasks=[0]", *ONE_EPISODE, f"output={tmp_path}")
    renderer = json.loads((tmp_path / "run.json").read_text())["environment"]["renderer"]
    assert (renderer["backend"], renderer["software"]) == ("egl", False)
    assert mentions(ran.err, renderer["device"])
    assert "in software" not in ran.err


@pytest.mark.cuda
@pytest.mark.sims
def test_frames_drawn_on_the_gpu_equal_those_of_liberos_usual_loop(libero_assets):
    command = [sys.executable, ROOT / "scripts" / "check_libero_parity.py", "--expert"]
    command += ["--benchmark", "libero_goal", "--tasks", "7", "--episodes", "0", "2"]
    assert subprocess.check_output(command, text=True).endswith(" 2 successes: equal\n")


@pytest.mark.cuda
def test_the_real_nvidia_smi_tells_the_free_memory():
    assert 0 < machine.room_on_gpus(GIB, None) < 10_000
