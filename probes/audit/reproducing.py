"""The report's section on how to run its audits again, and how to verify its scores."""

import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from probes.audit.evidence import Evidence
from probes.records import actions
from probes.records.results import Results
from probes.report.document import Command, Listing, Part, Section
from probes.system.files import flatten

_MOST_COMMANDS = 3


def reproducing_section(evidence: Sequence[Evidence], shown: Sequence[Results]) -> Section:
    return Section("Reproducing and verifying this", list(_parts(evidence, shown)))


def _parts(evidence: Sequence[Evidence], shown: Sequence[Results]) -> Iterator[Part]:
    if commands := [each.command for each in evidence if each.command]:
        yield "This ran the audit. Words in capitals stand for paths, addresses and arguments."
        yield from (Command(shlex.join(command)) for command in commands)
    folders = [
        each.name.partition(", step ")[0]
        for each in shown
        if each.run and (each.run.folder / actions.FILE).is_file()
    ]
    if folders:
        yield (
            "Whoever has a run's folder can verify its score, with no weights and no GPU. That "
            "shows that its actions earn the score, and not which model produced them."
        )
        lines = (shlex.join(["manipaudit", "replay", name]) for name in folders[:_MOST_COMMANDS])
        yield Command("\n".join(lines))
        if len(folders) > _MOST_COMMANDS:
            yield "The same command verifies any other run."
    trainings = (training for each in evidence for training in each.trainings)
    if recipes := {t.name: r for t in trainings if (r := t.recipe or t.checkpoints_recipe)}:
        yield _recipes(recipes)


def _recipes(recipes: Mapping[str, dict[str, Any]]) -> Listing:
    """The first recipe in full, and the others by how they differ from it."""
    (first_name, first), *others = ((name, flatten(recipe)) for name, recipe in recipes.items())

    def typed(key: str, value: object) -> str:
        return f"{key}={value if isinstance(value, str) else json.dumps(value)}"

    whole = [typed(k, v) for k, v in first.items() if v is not None and k not in ("seed", "tasks")]
    rows = [(first_name, first.get("seed"), " ".join(whole))]
    for name, recipe in others:
        keys = [
            key for key in first | recipe if key != "seed" and recipe.get(key) != first.get(key)
        ]
        changes = " ".join(typed(key, recipe.get(key)) for key in keys)
        rows.append((name, recipe.get("seed"), f"The same{', with ' * bool(keys)}{changes}"))
    return Listing("recipes", "Each training's recipe.", ["Training", "Seed", "Settings"], rows)
