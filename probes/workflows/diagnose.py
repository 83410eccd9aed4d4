"""Looking for a mismatched convention: first on the demos' frames, and then by rollouts."""

import math
from dataclasses import replace

from probes.analysis.action_fit import Fit
from probes.analysis.diagnosis import (
    Diagnosis,
    Trial,
    other_chunks,
    rank_suspects,
    worth_trying,
)
from probes.data.samples import choose_demos
from probes.envs import InputError, find_benchmark
from probes.policies.config import ForeignConfig
from probes.policies.conversion import Conversion, Converter
from probes.policies.foreign.base import ForeignPolicy
from probes.records.run import read_run
from probes.report.diagnosis import plot_frames
from probes.rollout.engine import Engine
from probes.rollout.plan import Plan, make_plan
from probes.system.files import fingerprint, plain, require_kind, write_json
from probes.system.locks import locked
from probes.workflows.config import DiagnoseConfig, EvalConfig
from probes.workflows.demo_frames import DemoFrame, answering, as_given, choose_frames
from probes.workflows.demo_search import DemoSearch
from probes.workflows.demos import open_demos
from probes.workflows.method import check_policy
from probes.workflows.runs import require_complete
from probes.workflows.subject import Subject, require_one_policy
from probes.workflows.usual_protocols import protocol_differences
from probes.workflows.working_folder import with_absolute_paths

RESULT, PICTURE, RUNS = "diagnosis.json", "frames.png", "runs"

_EPISODES = 10  # In all, by default. There are as many demos.
_GOOD_SCORE = 0.8  # Of the top score. The search ends with a change that reaches it.


def diagnose(config: DiagnoseConfig) -> Diagnosis:
    """Each conversion that is tried gets a run folder, so calling it again resumes."""
    require_one_policy(config.as_kind(EvalConfig), None)
    if config.policy.name != "checkpoint" and not isinstance(config.policy, ForeignConfig):
        raise InputError(
            f"policy={config.policy.name} has no conventions to mismatch. Give a server, a class "
            "or a checkpoint."
        )
    with with_absolute_paths(config, None) as job, locked(job.output):
        require_kind(job.output, RESULT, ())
        return _diagnose(job)


def _diagnose(config: DiagnoseConfig) -> Diagnosis:
    subject = _Validation(config)
    plan, given, top_score = subject.plan, subject.given, subject.plan.protocol.top_score
    frames = _demo_frames(config, plan)
    with answering(subject.replicas[0]) as replica:
        search = DemoSearch(replica, frames, plan.protocol, given)
        fits = search.fit_every_input() if subject.is_foreign else []
    as_is = search.measure(given)
    from_demos = worth_trying(fits, as_is, search.measure)

    with Engine(plan.protocol, replace(config.pool_options(), revisits=True)) as engine:
        first = subject.try_out(engine, as_is)
        trials, good = [], _GOOD_SCORE * top_score
        for conversion in from_demos:
            trials.append(subject.try_out(engine, search.measure(conversion)))
            if trials[-1].score >= good:
                break
        best = max([first, *trials], key=lambda trial: trial.score)
        if best.score < good and math.isfinite(best.error):
            for conversion in other_chunks(best.conversion, search.chunk_length):
                if conversion not in [trial.conversion for trial in (first, *trials)]:
                    trials.append(subject.try_out(engine, search.measure(conversion)))

    suspects, dismissed = rank_suspects(first, trials, from_demos, len(plan.tasks), top_score)
    result = Diagnosis(
        benchmark=plan.protocol.benchmark,
        top_score=top_score,
        episodes=plan.size,
        frames=len(frames),
        score=first.score,
        demo_error=first.error if math.isfinite(first.error) else None,
        run=first.run,
        suspects=suspects,
        dismissed=dismissed,
        protocols=protocol_differences(replace(subject.users_plan, condition=config.condition)),
        written=[str(config.output / RESULT), str(config.output / PICTURE)],
        notes=search.notes,
    )
    write_json(config.output / RESULT, {k: v for k, v in vars(result).items() if k != "written"})
    shown = as_given(frames[0], subject.replicas[0], Converter(given, plan.protocol))
    sent = shown.images
    if isinstance(policy := subject.replicas[0], ForeignPolicy):
        sent = {name: policy.conventions.resized(frame) for name, frame in sent.items()}
    plot_frames(frames[0].observation.images, sent, config.output / PICTURE)
    return result


class _Validation:
    """The policy to diagnose, with the validation episodes that it is tried on."""

    def __init__(self, config: DiagnoseConfig) -> None:
        self._config = job = config.as_kind(EvalConfig)
        self.is_foreign = isinstance(job.policy, ForeignConfig)
        self.given = replace(Conversion.of(job.policy), chunk=job.policy.chunk)
        self._subject = Subject(job if self.is_foreign else self._under(Conversion()))
        self.users_plan, self.replicas = self._subject.plan, self._subject.replicas
        self.plan = _small_plan(config, self.users_plan)
        Converter(self.given, self.plan.protocol)  # Refuses settings that do not fit.
        check_policy(self.replicas[0], self.plan)

    def try_out(self, engine: Engine, fit: Fit) -> Trial:
        """Actions that cannot be executed score nothing."""
        if not math.isfinite(fit.error):
            return Trial(fit.conversion, fit.error, [0] * self.plan.size, None)
        config = self._under(fit.conversion)
        folder = config.output / RUNS / fingerprint(plain(fit.conversion))
        job = self._subject.job(self.plan, folder, config)
        changed = ", ".join(fit.conversion.changes_from(self.given))
        require_complete(job.run(engine, f"Changing {changed}" if changed else "As given"))
        outcomes = read_run(folder).outcomes
        scores = [outcomes[episode.task, episode.index].score for episode in self.plan.episodes]
        return Trial(fit.conversion, fit.error, scores, str(folder))

    def _under(self, conversion: Conversion) -> EvalConfig:
        return self._config.model_copy(
            update={"policy": conversion.applied_to(self._config.policy)}
        )


def _small_plan(config: DiagnoseConfig, full: Plan) -> Plan:
    """Where the official starts are a fixed grid, every split would repeat the test's."""
    protocol, condition, tasks = full.protocol, full.condition, full.tasks
    if protocol.condition(condition).layouts:
        condition = find_benchmark(protocol.benchmark).independent_condition
    if config.tasks is None:
        tasks = tasks[:: math.ceil(len(tasks) / _EPISODES)]
    episodes = config.episodes or math.ceil(_EPISODES / len(tasks))
    return make_plan(protocol, condition, config.split, [task.name for task in tasks], episodes)


def _demo_frames(config: DiagnoseConfig, plan: Plan) -> list[DemoFrame]:
    """As for a training, demos are collected under the official horizon."""
    config.benchmark.require_adapter()
    names, data = [task.name for task in plan.tasks], config.data
    count = data.demos and max(data.demos, math.ceil(_EPISODES / len(names)))
    overrides = {key: value for key, value in plan.protocol.overrides.items() if key != "horizon"}
    protocol = find_benchmark(plan.protocol.benchmark).configure(overrides)
    condition = plan.condition if data.condition == "official" else data.condition
    demo_plan = make_plan(protocol, condition, plan.split, names, count)
    store = open_demos(data, demo_plan, config.pool_options())
    return choose_frames(store, choose_demos(store, names, count), plan.protocol)
