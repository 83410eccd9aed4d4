"""Readers of other projects' demos. The format is recognised from the files that are present."""

from collections.abc import Sequence

from probes.data.config import DataConfig
from probes.data.readers import calvin, hdf5, lerobot, libero_hdf5, robocasa, robotwin
from probes.data.readers.base import DataSet
from probes.data.readers.hub import download
from probes.data.readers.lerobot_files import INFO
from probes.envs import InputError, Protocol, Task
from probes.system.hub import is_hub_name

# Keyed by action space. These readers search deep folder trees, so they run only for their robot.
_BY_ROBOT = {"robocasa_panda_omron": robocasa.read, "robotwin_aloha_joints": robotwin.read}


def open_data_set(config: DataConfig, protocol: Protocol, tasks: Sequence[Task]) -> DataSet:
    """List the demos of `tasks` that `config.path` holds."""
    path, camera_keys = config.path, config.cameras
    assert path is not None
    for name in config.keywords or ():
        protocol.task(name)
    if camera_keys is not None and len(camera_keys) != len(protocol.cameras):
        names = ", ".join(camera.name for camera in protocol.cameras)
        raise InputError(f"data.cameras must give one key for each of {names}, in that order.")
    if hub_name := path.as_posix() if is_hub_name(path) else None:
        path = download(hub_name, ["meta/*", *libero_hdf5.hub_files(tasks)])
    if not path.exists():
        raise InputError(f"data.path is {path}, which does not exist. Check the path.")
    if any((config.keywords or {}).values()) and not (path / INFO).is_file():
        raise InputError(f"data.keywords is for LeRobot data sets, and {path} has no {INFO}.")
    if folder := calvin.find_folder(path):
        return calvin.read(folder, config, protocol, tasks[0])
    if keys := [key for key in ("margin", "scaling_frames") if getattr(config, key)]:
        raise InputError(f"data.{keys[0]} applies only to CALVIN's data sets. Leave it out.")
    if (path / INFO).is_file():
        return lerobot.read(path, config, protocol, tasks, hub_name)
    if read := _BY_ROBOT.get(protocol.action_space.name):
        return read(path, protocol, tasks, camera_keys)
    if files := hdf5.find_files(path, libero_hdf5.DEPTH):
        return libero_hdf5.read(path, files, protocol, tasks, camera_keys)
    raise InputError(
        f"Found no demos of {protocol.benchmark} in {path}. Give data.path a store from "
        f"`manipaudit collect`, a folder of LIBERO's HDF5 files, a LeRobot folder with {INFO}, "
        f"or CALVIN's with training/{calvin.ANNOTATIONS}."
    )
