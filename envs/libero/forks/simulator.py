"""A fork's variants on LIBERO's simulator."""

from __future__ import annotations

import zipfile
import zlib
from abc import abstractmethod
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from ...episode import Episode
from ...errors import SetupError
from ...mujoco_gl import GLContext
from ...protocol import Protocol
from ..scene import State, build_environment
from ..simulator import LiberoSimulator
from ..starts import Start
from ..upstream import Blueprint, package_name, read_states
from . import clones
from .variants import BASE, Variant


class _Assembled(Exception):
    """Stops an environment's constructor once it has its model's XML."""


class ForkSimulator(LiberoSimulator):
    """`folder` is the fork's inner package, and `advice` says how to complete it."""

    unperturbed = BASE
    _variant: Variant

    def __init__(self, protocol: Protocol, context: GLContext, folder: Path, advice: str) -> None:
        super().__init__(protocol, context)
        clones.load(folder)
        self._folder = folder
        self._advice = advice
        self._reader = import_module(f"{package_name(folder)}.envs.bddl_utils")
        # The problems and objects that have all their assets.
        self._parts_with_assets: set[str] = set()

    @abstractmethod
    def variant_of(self, episode: Episode) -> Variant:
        """The episode's task file, init state and sentence. It must not build a scene."""

    def instruction(self) -> str:
        return self._sentence

    def reset(self, episode: Episode) -> State:
        drawn, variant = super().reset(episode), self._variant
        self._sentence = variant.sentence or self.written_sentence(variant.blueprint)
        return np.append(drawn, zlib.crc32(variant.name.encode())) if variant.name else drawn

    def written_sentence(self, blueprint: Blueprint) -> str:
        """The task file's own sentence, in the lower case in which upstream reads it."""
        return str(self._reader.get_problem_info(str(blueprint.bddl))["language_instruction"])

    def require_files(self, condition: str, task: str, episodes: int) -> None:
        name, seed = self.protocol.benchmark, self.protocol.seed
        starts = (Episode(name, condition, "test", task, index, seed) for index in range(episodes))
        last_states = {v.blueprint: v.state for v in map(self.variant_of, starts)}
        for blueprint, state in last_states.items():
            if problem := self._find_missing(blueprint, state):
                raise SetupError(
                    f"{name} cannot start condition={condition} of {task}: {problem}. "
                    f"{self._advice} Or choose another condition, or other tasks."
                )

    def _draw_start(self, episode: Episode) -> Start:
        self._variant = variant = self.variant_of(episode)
        starts = self._open(variant.blueprint)
        if episode.split != "test":
            return starts.sample(episode)
        return starts.official(variant.episode, variant.state)

    def _describe_fork(self, title: str, *patterns: str) -> dict[str, Any]:
        """The checksum covers its environments' code and the files that match `patterns`."""
        description = self._context.describe("robosuite")
        files = (p for pattern in ("envs/**/*.py", *patterns) for p in self._folder.glob(pattern))
        description["packages"][title] = clones.checksum_of(files)
        return description

    def _find_missing(self, blueprint: Blueprint, state: int) -> str | None:
        for path in (blueprint.bddl, blueprint.init_states):
            if not path.is_file():
                return f"{path} is missing"
        if not zipfile.is_zipfile(blueprint.init_states):
            return f"{blueprint.init_states} is no file of init states"
        if (count := len(read_states(blueprint.init_states))) <= state:
            return f"{blueprint.init_states} has {count} init states"
        try:
            problem = self._reader.robosuite_parse_problem(str(blueprint.bddl))
            parts = {problem["problem_name"], *problem["objects"], *problem["fixtures"]}
            needed = [] if parts <= self._parts_with_assets else self._assets_of(blueprint)
        except FileNotFoundError as error:
            return f"{error.filename} is missing"
        except Exception as error:  # Upstream's parser raises this very class.
            return f"upstream's code fails on {blueprint.bddl} ({type(error).__name__}: {error})"
        if absent := [path for path in needed if not Path(path).is_file()]:
            return f"{Path(absent[0]).resolve()} is missing"
        self._parts_with_assets |= parts
        return None

    def _assets_of(self, blueprint: Blueprint) -> list[str]:
        """Assembling a scene's XML takes a small part of the time that compiling it does."""
        files: list[str] = []

        def list_files(env: Any) -> None:
            files.extend(element.get("file") for element in env.model.asset.findall("*[@file]"))
            raise _Assembled

        with suppress(_Assembled):
            build_environment(blueprint, self.scene_class.controller(), _initialize_sim=list_files)
        return files
