"""The report's section on how to run its audits again, and how to verify its scores."""

import json
import shlex
from collections.abc import Iterator, Sequence

from probes.audit.evidence import Evidence
from probes.records import actions
from probes.records.results import Results, Training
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
    if trainings := [t for each in evidence for t in each.trainings if t.recipe]:
        yield _recipes(trainings)


def _recipes(trainings: Sequence[Training]) -> Listing:
    """The first recipe in full, and the others by how they differ from it."""
    first, *others = (flatten(training.recipe or {}) for training in trainings)

    def typed(key: str, value: object) -> str:
        return f"{key}={value if isinstance(value, str) else json.dumps(value)}"

    whole = [typed(k, v) for k, v in first.items() if v is not None and k not in ("seed", "tasks")]
    rows = [(trainings[0].name, first.get("seed"), " ".join(whole))]
    for training, recipe in zip(trainings[1:], others, strict=True):
        keys = [
            key for key in first | recipe if key != "seed" and recipe.get(key) != first.get(key)
        ]
        changes = " ".join(typed(key, recipe.get(key)) for key in keys)
        rows.append(
            (training.name, recipe.get("seed"), f"The same{', with ' * bool(keys)}{changes}")
        )
    return Listing("recipes", "Each training's recipe.", ["Training", "Seed", "Settings"], rows)
