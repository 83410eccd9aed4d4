"""Runs one policy on one plan into a run folder, and resumes a folder that has been started."""

import contextlib
import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from tqdm import tqdm

from probes.envs import Episode, InputError
from probes.policies.base import Policy
from probes.policies.conversion import Conversion, Converter
from probes.policies.foreign.base import ForeignPolicy
from probes.policies.foreign.servers import ServerPolicy
from probes.records import run as run_files
from probes.records.identity import Identity
from probes.records.run import Recordings, Run, Sequential, decisive, read_run
from probes.records.summary import RunSummary, summarize_run
from probes.records.sweep_summary import SweepSummary
from probes.rollout.engine import Engine
from probes.rollout.plan import Plan
from probes.rollout.pool import OpenPolicy, ReplicaFactory
from probes.rollout.scheduler import ResultWriter
from probes.system.commit import source_commit
from probes.system.errors import MachineryError
from probes.system.files import plain, require_kind, require_unchanged, write_json
from probes.system.locks import locked
from probes.system.machine import describe_machine
from probes.system.progress import progress_bar
from probes.system.recorded_protocol import extended_to, under_condition
from probes.system.text import counted
from probes.workflows.config import Rollouts
from probes.workflows.filming import film_from_actions
from probes.workflows.method import build_on_node, check_policy, class_config, describe_method
from probes.workflows.run_writer import BrokenPolicyGuard, RunWriter
from probes.workflows.same_policy import PolicyWatch

log = logging.getLogger(__name__)

_Summary = TypeVar("_Summary", RunSummary, SweepSummary)


@dataclass(frozen=True)
class Session:
    """An open run. `start` plays episodes in the background, and is None if none is `pending`."""

    pending: list[Episode]
    start: Callable[[Sequence[Episode]], AbstractContextManager[Future[None]]] | None

    def playing(self, episodes: Sequence[Episode]) -> AbstractContextManager[Future[None]]:
        if self.start and episodes:
            return self.start(episodes)
        done: Future[None] = Future()
        done.set_result(None)
        return contextlib.nullcontext(done)

    def play(self, episodes: Sequence[Episode]) -> None:
        with self.playing(episodes) as done:
            done.result()


class RunJob:
    """The constructor checks that the policy fits the plan. No simulator starts before `run`.

    `replicas` are copies of one policy. `device` is where its model runs, if we know. With
    `may_resume=False`, a user's weights are not hashed.
    """

    summary: RunSummary
    _record: dict[str, Any]  # What run.json holds, during a session.

    def __init__(
        self,
        folder: Path,
        plan: Plan,
        replicas: Sequence[Policy],
        config: Rollouts,
        device: str | None = None,
        may_resume: bool = True,
    ) -> None:
        target = class_config(config)
        self._watch = PolicyWatch(replicas[0] if may_resume else None, target, folder)
        self._conversion = Conversion.of(getattr(config, "policy", None))
        for policy in replicas:
            check_policy(policy, plan)
            converter = Converter(self._conversion, plan.protocol)  # Refuses one that does not fit.
            if isinstance(policy, ForeignPolicy):
                policy.check_actions(converter)
        self.folder = folder
        self.plan = plan
        self._replicas = replicas
        self._config = config
        self._device = device
        self._must_match = {  # For the run to resume.
            "plan": plan.describe(),
            "protocol": plain(plan.protocol),
            "method": describe_method(replicas[0], config),
            "exact": config.exact,
        }
        self._factory: ReplicaFactory | None = None
        if target:
            expected = (self._must_match["method"], Identity(fixed=self._watch.identity.fixed))
            self._factory = partial(build_on_node, target, plan, config, *expected)
        self._recordings = Recordings(**config.model_dump(include={*Recordings.model_fields}))

    def read(self) -> Run | None:
        """What the folder holds so far."""
        return run_files.read_run_if_begun(self.folder)

    def find_pending(self, engine: Engine) -> list[Episode]:
        """The episodes that have no outcome yet. It refuses a folder with other settings."""
        return self._find_pending(engine, self.read())

    def run(
        self, engine: Engine, label: str = "Evaluating", sibling: Run | None = None
    ) -> RunSummary:
        """Run the episodes that have no outcome yet. After faults, some may still be pending."""
        with self.session(engine, label, sibling) as session:
            session.play(session.pending)
            if "sequential" in self._record:  # Without stop_early, that decision no longer applies.
                self._record = self._with_this_plan(read_run(self.folder))
                write_json(self.folder / run_files.MANIFEST, self._record)
        return self.summary

    @contextlib.contextmanager
    def session(
        self,
        engine: Engine,
        bar: "tqdm[Any] | str",
        sibling: Run | None = None,
        only: Collection[Episode] | None = None,
    ) -> Iterator[Session]:
        """Lock the folder and keep the policy open during the block, and then set `summary`.

        `bar` is a progress bar, or the label for a new one. `sibling` is a run that this one will
        be compared with, so the two must have the same renderer and simulator. `only` has the
        episodes that a search has chosen. If it is empty, nothing is started.
        """
        with locked(self.folder):
            require_kind(self.folder, run_files.MANIFEST, (run_files.OUTCOMES, run_files.SUMMARY))
            earlier = self.read()
            unplayed = self._find_pending(engine, earlier)
            pending = unplayed if only is None else [e for e in unplayed if e in only]
            done = self.plan.size - len(unplayed)
            with summarizing_on_error(self._summarize), contextlib.ExitStack() as stack:
                policy, start = self._open_policy(stack, engine, earlier, bool(pending)), None
                if earlier:
                    self._record = earlier.record.model_dump()
                    self._check_recordings(earlier, bool(pending))
                if policy and pending:
                    self._record_start(engine, earlier, sibling, searched=bool(only))
                    if isinstance(bar, str):
                        bar = stack.enter_context(
                            progress_bar(bar, self.plan.size, "episode", done)
                        )
                    stack.callback(self._record_state)
                    start = partial(
                        engine.playing,
                        policy,
                        writer=self._writer(bar, guarded=0 if done else len(pending)),
                        conversion=self._conversion,
                        ablation=self.plan.ablation,
                    )
                yield Session(pending, start)
            self.summary = self._summarize(taken=done)
            if (self.summary.complete or self.summary.sequential) and (
                videos := self._recordings.videos
            ):
                film_from_actions(engine, read_run(self.folder), self.plan, videos)

    def record_decision(self, decision: Sequential, is_whole: bool) -> None:
        """Call it within a session."""
        self._record["sequential"] = asdict(decision)
        self._record["official"] = is_whole and not self.plan.overrides
        write_json(self.folder / run_files.MANIFEST, self._record)

    def _find_pending(self, engine: Engine, earlier: Run | None) -> list[Episode]:
        if earlier is None:
            return self.plan.episodes
        stored = extended_to(earlier.record.model_dump(), self._must_match)
        if not earlier.outcomes:  # A policy that could not play may have been mended since.
            stored["method"] = self._must_match["method"]
        records = (under_condition(r, self.plan.condition) for r in (stored, self._must_match))
        require_unchanged(self.folder, *records)
        if asked := engine.options.renderer:
            used = decisive(earlier.record.environment)["renderer"]["backend"]
            require_unchanged(self.folder, {"renderer": used}, {"renderer": asked})
        pending = [e for e in self.plan.episodes if (e.task, e.index) not in earlier.outcomes]
        # Episodes that met faults go last, where they cannot stop the run before the rest.
        return sorted(pending, key=lambda episode: earlier.faults[episode.task, episode.index])

    def _open_policy(
        self, stack: contextlib.ExitStack, engine: Engine, earlier: Run | None, is_needed: bool
    ) -> OpenPolicy | None:
        """A policy whose weights seem changed or absent is opened too, as that may load them."""
        recorded = earlier.record.identity if earlier and earlier.outcomes else None
        policy = None
        now = self._watch.identity
        if is_needed or (recorded and (recorded.changes(now) or recorded.awaits_loading(now))):
            with self._watch.opening():
                policy = stack.enter_context(engine.open_policy(self._replicas, self._factory))
        self._watch.require_same(recorded)
        return policy

    def _check_recordings(self, earlier: Run, is_unfinished: bool) -> None:
        """Videos can be made afterwards. Traces and interactions need the policy's observations."""
        had, wanted = earlier.record.recordings, self._recordings
        for name in ("traces", "interactions"):
            was_kept = getattr(had, name) if had else (self.folder / name).exists()
            if getattr(wanted, name) and not was_kept and earlier.outcomes:
                lack = f"The finished episodes in {self.folder} were played without {name}=true."
                if had and not is_unfinished:
                    raise InputError(f"{lack} Leave that out, or choose another output folder.")
                log.warning("%s", lack)

    def _writer(self, bar: "tqdm[Any]", guarded: int) -> ResultWriter:
        """`guarded` is the number of episodes that a new run is about to play, or else 0."""
        writer = RunWriter(self.folder, self.plan, self._recordings, bar, self._record_state)
        if guarded and not self._replicas[0].one_try:
            return BrokenPolicyGuard(writer, guarded)
        return writer

    def _record_state(self) -> None:
        """Drop the hashes of what has turned out to be the policy's working state."""
        if self._watch.is_active:
            self._watch.forget_state()
            if (identity := self._watch.identity.model_dump()) != self._record["identity"]:
                self._record["identity"] = identity
                write_json(self.folder / run_files.MANIFEST, self._record)

    def _record_start(
        self, engine: Engine, earlier: Run | None, sibling: Run | None, searched: bool
    ) -> None:
        simulator, nodes = engine.describe(), engine.pool.nodes
        engine.require_files(self.plan)
        if self._device == "cpu" and any(node.device for node in nodes or ()):
            log.warning("The policy runs on the nodes' CPUs. For their GPUs, give device=cuda.")
        environment = {
            **asdict(describe_machine(self._device)),
            "simulator": simulator["packages"],
            "renderer": simulator["renderer"],
            "stand_ins": simulator.get("stand_ins", []),
            **({"nodes": plain(nodes)} if nodes else {}),
        }
        for run in filter(None, (earlier, sibling)):
            require_unchanged(self.folder, decisive(run.record.environment), decisive(environment))
        engine.announce(self._device)
        if earlier is None:
            record = {
                "format": run_files.FORMAT,
                "created": datetime.now(UTC).isoformat(timespec="seconds"),
                "commit": source_commit(),
                "official": not self.plan.overrides,
                "overrides": self.plan.overrides,
                "environment": environment,
                "resumed_in": [],
                **self._must_match,
            }
        else:
            record = self._with_this_plan(earlier)
            if environment not in [record["environment"], *record["resumed_in"]]:
                log.warning("The hardware or packages differ from those that this run began with.")
                record["resumed_in"].append(environment)
        record |= {
            "method": self._must_match["method"],
            "recordings": self._recordings.model_dump(),
        }
        if searched:
            record["searched"] = True
        if self._watch.is_active:
            record["identity"] = self._watch.identity.model_dump()
        self._record = record
        if earlier is None or record != earlier.record.model_dump():
            write_json(self.folder / run_files.MANIFEST, record)

    def _with_this_plan(self, earlier: Run) -> dict[str, Any]:
        """`extended_after` has the number of outcomes that could be seen before each extension."""
        record = earlier.record.model_dump()
        was_decided = record.pop("sequential", None)  # To go on after a decision is a second look.
        if record["plan"]["episodes"] == self.plan.describe()["episodes"] and not was_decided:
            return record
        log.info("Going on from the %d episodes in %s", len(earlier.outcomes), self.folder)
        seen = [len(earlier.outcomes)] if earlier.outcomes else []
        return record | {
            "plan": self.plan.describe(),
            "official": not self.plan.overrides,
            "overrides": self.plan.overrides,
            "extended_after": record.get("extended_after", []) + seen,
        }

    def _summarize(self, taken: int = 0) -> RunSummary:
        """`taken` is the number of outcomes that an earlier command stored."""
        summary = summarize_run(read_run(self.folder))
        if taken and (self._watch.is_active or isinstance(self._replicas[0], ServerPolicy)):
            note = (
                f"{counted(taken, 'episode')} of {self.plan.size:,} came from an earlier run in "
                "this folder. Not all of the policy could be checked for changes since then, so "
                "if you have changed it, choose another output folder."
            )
            log.warning("%s", note)
            summary = replace(summary, notes=[*summary.notes, note])
        write_json(self.folder / run_files.SUMMARY, summary)
        return summary


@contextlib.contextmanager
def summarizing_on_error(write_summary: Callable[[], object]) -> Iterator[None]:
    """Keep `summary.json` up to date when a run fails or is interrupted."""
    try:
        yield
    except BaseException:
        # Report the first error: this write may fail for the same reason.
        with contextlib.suppress(InputError, OSError):
            write_summary()
        raise


def require_complete(summary: _Summary) -> _Summary:
    """Raise if episodes are pending, so that nobody takes a partial score for the result."""
    if not summary.complete:
        raise MachineryError(
            f"{counted(summary.pending, 'episode is', 'episodes are')} still pending after "
            f"repeated faults, which are listed in {run_files.FAULTS}."
        )
    return summary
