import sys

import pytest

from envs import find_benchmark
from probes.workflows.doctor import check_simulator
from tests.helpers import tampered_python

pytestmark = pytest.mark.sims

ALTER_MODELS = """
    from gymnasium.envs.mujoco import MujocoEnv
    build = MujocoEnv._initialize_simulation
    def altered(env):
        model, data = build(env)
        {change}
        return model, data
    MujocoEnv._initialize_simulation = altered
"""


def test_both_renderers_draw_the_reference_scene(cli):
    ran = cli("doctor", "--benchmark", "metaworld_mt10", "--json")
    working = {check["option"] for check in ran.json["checks"] if check["works"]}
    assert ran.status == 0
    assert working >= {"cpu", "egl", "osmesa"}


def test_a_machine_without_a_renderer_is_told_what_to_install(cli, tmp_path, monkeypatch):
    (tmp_path / "OpenGL.py").write_text("raise ImportError('no libGL')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    ran = cli("doctor", "--benchmark", "metaworld_mt10")
    assert ran.status == 1
    assert "libosmesa6" in ran.out
    assert "libegl1" in ran.out


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        ("model.light_diffuse[:] *= 0.7", "mean colour"),
        ("model.opt.gravity[2] = 0.5", "puck settles"),
    ],
)
def test_a_simulator_that_darkens_or_unseats_the_scene_is_caught(tmp_path, change, finding):
    python = tampered_python(tmp_path, ALTER_MODELS.format(change=change))
    check = check_simulator(find_benchmark("metaworld_mt10"), "egl", python)
    assert not check.works
    assert finding in check.detail


ALTER_LIBERO = """
    import mujoco
    build = mujoco.MjModel.from_xml_string
    def altered(*arguments):
        model = build(*arguments)
        model.light_diffuse[:] *= 0.7
        model.opt.gravity[2] = 0.5
        return model
    mujoco.MjModel.from_xml_string = staticmethod(altered)
"""


def test_a_darkened_or_unseated_libero_scene_is_caught(tmp_path, libero_assets):
    libero = find_benchmark("libero_goal")
    assert check_simulator(libero, "osmesa").works
    check = check_simulator(libero, "egl", tampered_python(tmp_path, ALTER_LIBERO))
    assert not check.works
    assert "mean colour" in check.detail
    assert "bowl settles" in check.detail


def test_a_simulator_that_is_not_installed_fails_only_when_asked_for(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "libero", None)
    monkeypatch.setenv("MS_ASSET_DIR", "absent")
    ran = cli("doctor")
    assert ran.status == 0
    assert "hf-libero" in ran.out
    assert "download_asset" in ran.out
    assert cli("doctor", "--benchmark", "libero_10").status == 1
