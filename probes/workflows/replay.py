"""Playing a run's stored actions again, with no policy, and checking each outcome."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from probes.analysis.verification import Departure, find_departure
from probes.envs import Episode, InputError, Protocol, find_benchmark, video_stride
from probes.policies.replay import ReplayPolicy
from probes.records import actions as action_files
from probes.records.actions import Actions, read_actions
from probes.records.departures import stand_in_notes
from probes.records.outcome import Fault, Outcome
from probes.records.run import Run
from probes.records.trace import episode_file_stem
from probes.records.video import write_video
from probes.report.captions import captioned
from probes.rollout.engine import Engine
from probes.rollout.play import Recording
from probes.rollout.pool import PoolOptions
from probes.system.errors import MachineryError
from probes.system.files import differences
from probes.system.progress import progress_bar
from probes.system.text import counted
from probes.workflows.recorded_plan import recorded_plan

MAX_VIDEO_BYTES = 3 * 2**30  # Of one episode's frames, which are held until its outcome is known.


@dataclass(frozen=True)
class ReplayOptions:
    """`tasks` are names or the benchmark's indices. An empty choice leaves nothing out."""

    tasks: Sequence[str] = ()
    episodes: Sequence[int] = ()
    failures: bool = False
    videos: Path | None = None
    size: int | None = None
    hold: int = 0


@dataclass(frozen=True)
class Replayed:
    """docs/reference.md explains the fields."""

    benchmark: str
    official: bool
    overrides: dict[str, object]
    top_score: int
    planned: int
    episodes: int
    reproduced: int
    differing: list[Departure]
    drifted: list[Departure]
    recorded_score: float | None
    score: float | None
    successes: int
    held: int | None
    written: list[str]
    notes: list[str]


def replay(run: Run, options: ReplayOptions, pool: PoolOptions) -> Replayed:
    plan = recorded_plan(run)
    protocol = _for_videos(plan.protocol, options)
    if not run.outcomes:
        raise InputError(f"{run.folder} has no finished episode. Finish the run, or restore it.")
    if options.hold and (protocol.top_score > 1 or not protocol.action_space.grippers):
        raise InputError(
            f"--hold opens the gripper after an episode's one success, which {protocol.benchmark} "
            "does not allow. Leave it out."
        )
    chosen = _choose(run, plan.protocol, options)
    stored = _stored_actions(run, chosen, protocol)
    actions = {plan.episode(protocol.task(task), i): rows for (task, i), rows in stored.items()}
    notes = []
    with progress_bar("Replaying", len(actions), "episode") as bar:
        checker = _Checker(run, protocol, stored, options, bar.update)
        if actions:
            with Engine(protocol, pool) as engine:
                engine.run(list(actions), [ReplayPolicy(actions)], checker, plan.ablation)
                notes = _describe_machine(run, engine)
    if pending := len(chosen) - len(checker.scores):
        raise MachineryError(f"{counted(pending, 'episode')} met repeated faults in the replay.")
    if pending := plan.size - len(run.outcomes):
        notes.append(f"The run is unfinished: {counted(pending, 'episode')} had no outcome.")
    departures = [checker.departures[o.key] for o in chosen if o.key in checker.departures]
    differing = [departure for departure in departures if not departure.holds]
    return Replayed(
        benchmark=protocol.benchmark,
        official=not (plan.overrides or (run.record.sequential and len(run.outcomes) < plan.size)),
        overrides=plan.overrides,
        top_score=protocol.top_score,
        planned=plan.size,
        episodes=len(chosen),
        reproduced=len(chosen) - len(differing),
        differing=differing,
        drifted=[departure for departure in departures if departure.holds],
        recorded_score=sum(o.score for o in chosen) / len(chosen) if chosen else None,
        score=sum(checker.scores) / len(chosen) if chosen else None,
        successes=checker.scores.count(protocol.top_score),
        held=checker.held if options.hold else None,
        written=sorted(checker.written),
        notes=notes,
    )


def _choose(run: Run, protocol: Protocol, options: ReplayOptions) -> list[Outcome]:
    planned, names = run.record.plan.episodes, [task.name for task in protocol.tasks]
    by_index = {str(names.index(name)): name for name in planned}
    tasks = [by_index.get(task, task) for task in options.tasks] or list(planned)
    if unknown := [task for task in tasks if task not in planned]:
        raise InputError.unknown(f"task of {run.folder}", unknown[0], [*planned, *by_index])
    indices = max((planned[task] for task in tasks), key=len)
    if unknown_indices := [index for index in options.episodes if index not in indices]:
        raise InputError(
            f"{run.folder} has no episode {unknown_indices[0]}. Give 0 to {indices[-1]}."
        )
    keys = [(t, i) for t in planned if t in tasks for i in sorted({*options.episodes} or indices)]
    outcomes = [run.outcomes[key] for key in keys if key in run.outcomes]
    return [o for o in outcomes if not options.failures or o.score < protocol.top_score]


def _stored_actions(
    run: Run, chosen: Sequence[Outcome], protocol: Protocol
) -> dict[tuple[str, int], Actions]:
    path = run.folder / action_files.FILE
    stored = read_actions(run.folder, list(run.record.plan.episodes))
    if lacking := [outcome for outcome in chosen if outcome.key not in stored]:
        if any(outcome.actions_hash for outcome in lacking):
            raise InputError(
                f"{path} lacks the actions of {counted(len(lacking), 'episode')}. "
                "Restore the file from a copy."
            )
        raise InputError(
            f"{counted(len(lacking), 'episode')} of {run.folder} came from a version that kept no "
            "actions, and cannot be replayed. Evaluate the policy again, into a new folder."
        )
    for outcome in chosen:
        if not action_files.is_executable(stored[outcome.key], protocol.action_space.width):
            raise InputError(f"{path} is damaged. Restore the file from a copy.")
    return {outcome.key: stored[outcome.key] for outcome in chosen}


def _for_videos(protocol: Protocol, options: ReplayOptions) -> Protocol:
    """Square cameras render at the videos' size. The frames of the others are resized.

    So are those of a benchmark with perturbations, whose noise is made for the run's frames.
    """
    if options.videos is None:
        return protocol
    benchmark = find_benchmark(protocol.benchmark)
    is_square = all(camera.height == camera.width for camera in protocol.cameras)
    if options.size and is_square and not benchmark.perturbations:
        overrides = {**protocol.overrides, "image_size": options.size}
        protocol = benchmark.configure(overrides)
    steps = max(task.horizon for task in protocol.tasks) + options.hold
    pixels = sum(camera.height * camera.width for camera in protocol.cameras)
    if 3 * pixels * steps / video_stride(protocol.control_hz) > MAX_VIDEO_BYTES:
        raise InputError(
            f"An episode's frames could take over {MAX_VIDEO_BYTES // 2**30} GiB of memory. "
            "Give a smaller --size."
        )
    return protocol


def _describe_machine(run: Run, engine: Engine) -> list[str]:
    simulator, recorded = engine.describe(), run.record.environment
    notes = stand_in_notes(simulator)
    if changes := differences(recorded.get("simulator"), simulator["packages"]):
        notes.append(f"The simulator is not the one that the run used: {'; '.join(changes)}.")
    return notes


class _Checker:
    def __init__(
        self,
        run: Run,
        protocol: Protocol,
        actions: Mapping[tuple[str, int], Actions],
        options: ReplayOptions,
        on_episode: Callable[[], object],
    ) -> None:
        self._run = run
        self._protocol = protocol
        self._actions = actions
        self._options = options
        self._on_episode = on_episode
        self.departures: dict[tuple[str, int], Departure] = {}
        self.scores: list[int] = []
        self.held = 0
        self.written: list[str] = []

    def recording_for(self, episode: Episode) -> Recording:
        recording = Recording(hold=self._options.hold)
        if self._options.videos is None:
            return recording
        return replace(recording, video=[], turns=[], every_camera=True)

    def add_outcome(self, outcome: Outcome, recording: Recording) -> None:
        recorded = self._run.outcomes[outcome.key]
        if departure := find_departure(recorded, self._actions[outcome.key], outcome):
            self.departures[outcome.key] = departure
        self.scores.append(outcome.score)
        self.held += bool(recording.held)
        if self._options.videos is not None:
            path = self._options.videos / f"{episode_file_stem(*outcome.key)}.mp4"
            self._write_video(path, recorded, outcome, recording)
            self.written.append(str(path))
        self._on_episode()

    def add_fault(self, fault: Fault) -> None:
        """The scheduler has logged it, and it is no fault of the run."""

    def _write_video(
        self, path: Path, recorded: Outcome, outcome: Outcome, recording: Recording
    ) -> None:
        assert recording.video is not None
        count, hz = len(self._protocol.cameras), self._protocol.control_hz
        views = [recording.video[i : i + count] for i in range(0, len(recording.video), count)]
        turns = recording.turns or []
        said = [seen.instruction for seen, actions in turns for _ in actions]
        said = said or [outcome.instruction or ""]
        verdict, captions = self._verdict(recorded, outcome, recording.held), []
        last = outcome.steps + (0 if recording.held is None else recording.hold)
        for step in sorted({*range(0, last + 1, video_stride(hz)), outcome.steps})[: len(views)]:
            extra = step - outcome.steps
            when = f"Step {step} of {outcome.steps}" if extra <= 0 else f"Waiting {extra}"
            captions.append((said[min(step, len(said) - 1)], f"{when}: {verdict}"))
        write_video(path, captioned(views, captions, self._options.size), hz / video_stride(hz))

    def _verdict(self, recorded: Outcome, outcome: Outcome, held: bool | None) -> str:
        top = self._protocol.top_score
        verdict = f"{outcome.score} of {top}" if top > 1 else ("failure", "success")[outcome.score]
        if outcome.score != recorded.score:
            return f"{verdict}, not as recorded"
        if recorded.status != "ok":
            return f"{verdict}, {recorded.status}"
        return verdict if held is None else f"{verdict}, {'held' if held else 'not held'}"
