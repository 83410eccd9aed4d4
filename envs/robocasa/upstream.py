"""The `robocasa` and `robosuite` packages: checking the installation, and building a kitchen."""

from __future__ import annotations

import importlib
from pathlib import Path
from typing import Any

from ..errors import SetupError
from ..gpus import import_robosuite_whatever_the_egl_device
from ..protocol import Protocol

ADVICE = (
    "Install revision 756598a (v0.2) of https://github.com/robocasa/robocasa and its kitchen "
    "assets by that revision's instructions, but with robosuite 1.5.1. Use another Python, with "
    "msgpack, and give it as benchmark.python=PATH."
)

_ROBOT = "PandaOmron"
_ASSET_FOLDERS = ("textures", "objects/objaverse")


def require_installed() -> dict[str, str]:
    """Import the packages, which registers the tasks with robosuite, and give their versions."""
    try:
        import_robosuite_whatever_the_egl_device()
        packages = {name: importlib.import_module(name) for name in ("robocasa", "robosuite")}
    except (ImportError, AssertionError) as error:  # It asserts its versions of numpy and MuJoCo.
        raise SetupError(f"RoboCasa cannot be imported ({error}). {ADVICE}") from error
    versions = {name: str(package.__version__) for name, package in packages.items()}
    if not versions["robocasa"].startswith("0.2."):
        raise SetupError(f"RoboCasa {versions['robocasa']} is another benchmark. {ADVICE}")
    if not versions["robosuite"].startswith("1.5."):
        raise SetupError(f"robosuite {versions['robosuite']} does not fit RoboCasa. {ADVICE}")
    assets = Path(packages["robocasa"].__path__[0]) / "models" / "assets"
    for name in _ASSET_FOLDERS:
        if not (assets / name).is_dir():
            raise SetupError(f"RoboCasa's assets are missing: {assets} has no {name}. {ADVICE}")
    return versions


def build_kitchen(task: str, protocol: Protocol, seed: int) -> Any:
    """As upstream's `create_eval_env`, which cannot be imported beside robosuite 1.5."""
    import robosuite
    from robosuite.controllers import load_composite_controller_config

    return robosuite.make(
        env_name=task,
        robots=_ROBOT,
        controller_configs=load_composite_controller_config(controller=None, robot=_ROBOT),
        seed=seed,
        obj_instance_split=protocol.setup["object_split"],
        layout_and_style_ids=protocol.setup["layouts_and_styles"],
        generative_textures=None,
        randomize_cameras=False,
        translucent_robot=False,
        ignore_done=True,
        use_object_obs=True,
        # robosuite would draw every camera at every step, so we do the drawing.
        has_renderer=False,
        has_offscreen_renderer=False,
        use_camera_obs=False,
    )
