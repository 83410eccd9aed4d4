"""Where the configs are, and which options each config group has."""

from pathlib import Path

from probes.envs import InputError

_PACKAGE = Path(__file__).resolve().parent.parent

# A wheel carries the configs inside the package. A checkout has them beside it.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def config_groups(config_dir: Path | None = None) -> dict[str, list[str]]:
    """Each group's options, such as `benchmark: [metaworld_mt10, ...]`, with the user's own."""
    groups = {path.name: _options(path) for path in sorted(CONFIGS.iterdir()) if path.is_dir()}
    if config_dir is None or config_dir.resolve() == CONFIGS:
        return groups
    added = {group: _options(config_dir / group) for group in groups}
    if not any(added.values()):
        raise InputError(
            f"Found no configs in {config_dir}. Give --config-dir a folder that holds files such "
            "as experiment/mine.yaml."
        )
    for group, names in added.items():
        if clashes := sorted(set(names) & set(groups[group])):  # Hydra would ignore the user's.
            path = config_dir / group / f"{clashes[0]}.yaml"
            raise InputError(f"{path} has the name of a built-in {group}. Rename it.")
    return {group: sorted(names + added[group]) for group, names in groups.items()}


def _options(folder: Path) -> list[str]:
    return sorted(path.stem for path in folder.glob("*.yaml"))
