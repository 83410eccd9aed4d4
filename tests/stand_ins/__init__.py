"""Installing stand-ins for the two simulators whose assets no test can have."""

from pathlib import Path

from tests.helpers import tampered_python

HERE = Path(__file__).parent

_ROBOTWIN_FILES = {
    "envs/__init__.py": "",
    "envs/_base_task.py": (HERE / "robotwin.py").read_text(),
    "envs/click_bell.py": "from ._base_task import Base_Task as click_bell",
    "envs/put_object_cabinet.py": "from ._base_task import Base_Task as put_object_cabinet",
    "description/utils/generate_episode_instructions.py": (
        "import random\n"
        "def generate_episode_descriptions(task, episodes, count):\n"
        "    words = [f\"{episodes[0]['{A}']}, {random.random()}\" for _ in range(count)]\n"
        "    return [{'seen': ['seen'], 'unseen': words}]\n"
    ),
    "assets/embodiments/aloha-agilex/config.yml": "urdf_path: aloha.urdf",
    "assets/objects/same.json": "",
    "assets/background_texture/unseen/0.png": "",
    "packages/sapien.py": "class Device:\n    def __init__(self, alias): self.name = 'stand-in'",
    "packages/curobo.py": "",
    "packages/mplib.py": "",
}


def robocasa_python(folder, version="0.2.0", assets=("textures", "objects/objaverse")):
    """An interpreter for `benchmark.python`."""
    for name in assets:
        (folder / "models" / "assets" / name).mkdir(parents=True)
    install = f"runpy.run_path({str(HERE / 'robocasa.py')!r})['install']"
    return tampered_python(folder, f"{install}({str(folder)!r}, {version!r})")


def robotwin_python(folder, monkeypatch):
    """Makes `folder` the checkout, and gives an interpreter for `benchmark.python`."""
    for name, text in _ROBOTWIN_FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    monkeypatch.setenv("MANIPAUDIT_ROBOTWIN", str(folder))
    monkeypatch.setenv("MANIPAUDIT_ROBOTWIN_SEEDS", str(folder / "seeds"))
    return tampered_python(folder, f"sys.path.insert(0, {str(folder / 'packages')!r})")
