from types import SimpleNamespace

import psutil
import pytest

from probes.system import machine
from tests.helpers import Scripted, run_short, tampered_python
from tests.workers import patched_toy

GIB = 2**30


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/job/step",
            {
                "job/memory.max": 7 * GIB,
                "job/memory.stat": f"anon {GIB}\nfile {5 * GIB}",
                "job/step/memory.max": "max",
                "job/cpu.max": "max 100000",
                "job/step/cpu.max": "100000 100000",
            },
        ),
        (
            "4:memory:/docker/a\n3:cpu,cpuacct:/docker/a",  # A container's cgroup is its root.
            {
                "memory/memory.limit_in_bytes": 7 * GIB,
                "memory/memory.stat": f"rss 7\ntotal_cache {5 * GIB}\ntotal_rss {GIB}",
                "cpu,cpuacct/cpu.cfs_quota_us": 50000,
                "cpu,cpuacct/cpu.cfs_period_us": 100000,
                "cpu,cpuacct/docker/cpu.cfs_quota_us": -1,
                "cpu,cpuacct/docker/cpu.cfs_period_us": 100000,
            },
        ),
    ],
)
def test_a_jobs_limits_bound_the_default_workers(tmp_path, monkeypatch, membership, files):
    for name, text in {**files, "membership": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=99 * GIB))
    assert machine.usable_cores() == 1
    assert machine.usable_memory() == 6 * GIB
    monkeypatch.setattr(machine, "usable_cores", lambda: 64)
    assert machine.default_workers(4 * GIB) == 1


@pytest.mark.parametrize(("device", "assigned"), [("auto", "557"), ("cuda:1", "777")])
def test_workers_are_spread_over_the_visible_gpus(tmp_path, monkeypatch, device, assigned):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,7")
    note = f"open({str(tmp_path / 'gpus')!r}, 'a').write(os.environ['CUDA_VISIBLE_DEVICES'])"
    python = f"benchmark.python={tampered_python(tmp_path, note)}"
    run_short(tmp_path / "run", Scripted(), python, "workers=3", f"device={device}")
    assert "".join(sorted((tmp_path / "gpus").read_text())) == assigned


def test_a_users_own_choice_of_egl_device_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    monkeypatch.setenv("MUJOCO_EGL_DEVICE_ID", "0")
    python = tampered_python(tmp_path, "assert os.environ['CUDA_VISIBLE_DEVICES'] == '0,1'")
    assert run_short(tmp_path / "run", Scripted(), f"benchmark.python={python}")["faults"] == 0


def test_a_gpu_of_another_model_renders_nothing_and_costs_no_episode(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    name_the_card = """
        card = "Card " + os.environ["CUDA_VISIBLE_DEVICES"]
        renderer = {"backend": "numpy", "device": card, "software": False}
        Toy.describe = lambda _: {"packages": {}, "renderer": renderer}
    """
    python = patched_toy(tmp_path, name_the_card)
    summary = run_short(tmp_path / "run", Scripted(), python, "workers=2")
    assert (summary["episodes"], summary["faults"]) == (3, 0)
    assert "Card 0" in (tmp_path / "run" / "run.json").read_text()
