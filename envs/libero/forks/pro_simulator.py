"""LIBERO-Pro's task files on LIBERO's simulator."""

from __future__ import annotations

from typing import Any

from ...episode import Episode
from ..tasks import SUITE_OF_TASK, SUITES, instruction
from ..upstream import Blueprint, find_blueprint
from .pro import PERTURBATIONS, perturbation_of
from .simulator import ForkSimulator
from .variants import BASE, Variant

_ENDINGS = {BASE: ""} | {name: ending for name, (_, ending) in PERTURBATIONS.items()}


class ProSimulator(ForkSimulator):
    def variant_of(self, episode: Episode) -> Variant:
        task, perturbation, index = episode.task, episode.condition, episode.index
        if perturbation == "official":
            perturbation, index = perturbation_of(task, index), index // len(PERTURBATIONS)
        # Upstream takes the sentence from the file's name, which no perturbation changes.
        sentence = instruction(task) if self.protocol.name == "upstream" else None
        return Variant(self._blueprint(task, perturbation), index, index, sentence)

    def written_sentence(self, blueprint: Blueprint) -> str:
        """The task file's sentence, if the perturbation changed it.

        Otherwise it is the demos' sentence, as LIBERO's task files word some tasks differently.
        """
        written = super().written_sentence(blueprint)
        unperturbed = super().written_sentence(self._blueprint(blueprint.task, BASE))
        return instruction(blueprint.task) if written == unperturbed else written

    def describe(self) -> dict[str, Any]:
        folders = (suite + ending for suite in SUITES for ending in _ENDINGS.values())
        return self._describe_fork("LIBERO-Pro", *(f"*_files/{name}/*.*" for name in folders))

    def _blueprint(self, task: str, perturbation: str) -> Blueprint:
        stem = f"{SUITE_OF_TASK[task]}{_ENDINGS[perturbation]}/{task}"
        return find_blueprint(self._folder, task, stem)
