"""The recipe that a training or an audit's trainings follow if the user names none."""

from collections.abc import Collection, Mapping
from typing import Any

from probes.cli.groups import config_groups
from probes.envs import is_plugin
from probes.records import sweep as sweep_files
from probes.system.files import read_manifest
from probes.system.paths import expand_home

# Whoever sets one of these is adapting the named recipe, and gets it on every machine.
_ENCODER = frozenset({"model", "model.frozen", "model.feature"})


def experiment_for(benchmark: str | None) -> str:
    """For `train`. The other benchmarks' own recipes need a GPU or a data set, or take an hour."""
    name = benchmark or "metaworld_mt10"
    return name if name in ("metaworld_mt10", "toy") and not is_plugin(name) else "untuned"


def demos_for_cache(benchmark: str | None) -> str:
    """The option of the `data` group with which `collect` fills the cache that `train` reads."""
    return "metaworld_scripted" if benchmark == "metaworld_mt10" else "expert"


def default_experiment(
    audit: Mapping[str, Any], edition: int, probe_keys: Collection[str]
) -> str | None:
    """The one that is named after the benchmark, or its `_cpu` version if there is no GPU."""
    name, experiments = audit["benchmark"]["name"], config_groups()["experiment"]
    if name not in experiments or is_plugin(name):
        return None
    has_choice = edition > 1 and f"{name}_cpu" in experiments and _ENCODER.isdisjoint(probe_keys)
    return f"{name}_cpu" if has_choice and _trains_on_cpu(audit) else str(name)


def _trains_on_cpu(audit: Mapping[str, Any]) -> bool:
    """An audit that has begun its probe keeps that recipe on another machine."""
    manifest = expand_home(audit["output"] or ".") / "probe" / sweep_files.TRAINING_MANIFEST
    if audit["output"] and manifest.is_file():
        recipe = read_manifest(manifest, sweep_files.TRAINING_FORMAT)["recipe"]
        return bool(recipe["model"]["feature"] == "patches")
    if audit["device"] != "auto":
        return bool(audit["device"] == "cpu")
    from probes.models.devices import pick_device  # It imports torch.

    return pick_device("auto").type == "cpu"
