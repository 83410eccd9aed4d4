"""Finds each column's role, such as score or task, from its name or from the user's flags."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from probes.envs import InputError
from probes.records.readers.sheet import Sheet, simplified
from probes.records.table import EXPORTED_SETTINGS

CHAIN_LENGTH = 5
NO_COLUMN = "none"

_CHAIN_SCORES = ("taskscompleted", "completedsubtasks")
# Each role's names, simplified, in order of preference.
_USUAL = {
    "score": (*_CHAIN_SCORES, "success", "issuccess", "succeeded", "successful", "score"),
    "episode": (
        *("episode", "episodeidx", "episodeindex", "episodeid", "trial", "trialidx", "trialindex"),
        *("trialid", "instanceid", "globalindex"),
    ),
    "task": ("task", "taskname"),
    "task_index": ("taskid", "taskidx", "taskindex"),
    "sentence": ("instruction", "taskdescription"),
    "suite": ("suite", "tasksuite", "taskgroup"),
    "status": ("status",),
    "error": ("error", "errortype", "errored", "exception"),
    "top_score": ("maxscore", "topscore"),
    "start_hash": ("starthash",),
    "layout": ("layout", "layoutid"),
    "seed": ("seed", "episodeseed", "envseed"),
    "training_seed": ("trainingseed", "trainseed"),
    "condition": ("condition",),
    "benchmark": ("benchmark",),
    "split": ("split",),
}
# Columns that say how the episodes were run, and the setting that each is shown as.
_SETTINGS = {
    **{simplified(name): name for name in (*EXPORTED_SETTINGS, "seed")},
    **dict.fromkeys(("maxsteps", "maxepisodesteps"), "horizon"),
    **dict.fromkeys(
        ("executedchunk", "replansteps", "numopenloopsteps", "nactionsteps"), "executed chunk"
    ),
}
_CHECKPOINTS = ("checkpoint", "ckpt")
_POLICIES = (
    *("policy", "policyname", "model", "modelname", "method", "agent", "algo", "algorithm"),
    *_CHECKPOINTS,
)
_LAST_RESORT_SCORES = ("reward", "maxreward", "outcome", "result")
# Such as `episode_length`, which measures an episode and does not name it.
_MEASURES = re.compile("len|steps|reward|return|time|sec|duration|success")
_COUNTS = re.compile("(n|num|total)(episodes|trials|rollouts)|episodes|trials|rollouts")
_RATES = re.compile("rate|percent|pct|^pc|mean|avg|average")
_SUCCESS_COUNTS = re.compile("(n|num|total)success(es)?|successes|successcount")


@dataclass(frozen=True)
class ReadOptions:
    """`columns` maps a role, such as `score` or `policy`, to a column's name or to `none`.

    `where` holds a COLUMN=VALUE for each column that a row must match. With `takes_seeds`, a table
    may repeat its episodes for each value of a seed column. A `wide` one has a column of scores
    for each policy.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    where: Sequence[str] = ()
    top_score: int | None = None
    page: str | None = None
    takes_seeds: bool = False
    wide: bool = False

    def recognise(self, cells: Sequence[str]) -> int:
        """Score how much a row looks like the header of a table of episodes."""
        usual = [name for names in _USUAL.values() for name in names]
        known = {*usual, *_POLICIES, *_LAST_RESORT_SCORES, *map(simplified, self.columns.values())}
        named = [cell for cell in cells if {simplified(cell), _last_part(cell)} & known]
        # A partial match can tell a header from a title, but never outweighs a known name.
        hints = (len(c) < 40 and re.search("success|episode|trial", c.casefold()) for c in cells)
        return 2 * len(named) + (len(cells) > 1 and any(hints))


@dataclass(frozen=True)
class Roles:
    columns: Mapping[str, str]  # Maps a role to its column.
    policies: Sequence[str] = ()  # All the columns that distinguish policies.
    rounds: Sequence[str] = ()  # Columns, such as a seed, for each value of which episodes repeat.
    unused: Sequence[str] = ()
    trials: str | None = None  # If a row sums up a task, the column that counts its episodes.
    in_percent: bool = False  # Whether such a row's rate is a percentage.

    @property
    def has_rates(self) -> bool:
        return bool(_RATES.search(_last_part(self.columns["score"])))

    @property
    def counts_a_chain(self) -> bool:
        return _last_part(self.columns["score"]) in _CHAIN_SCORES

    @property
    def step(self) -> str | None:
        """The column that tells one training's checkpoints apart."""
        words = "|".join([*_CHECKPOINTS, "step", "epoch", "iter"])
        return next((name for name in self.policies if re.search(words, simplified(name))), None)


def setting_of(column: str) -> str | None:
    return _SETTINGS.get(_last_part(column))


def describes_a_run(key: str) -> bool:
    return setting_of(key) is not None or _last_part(key) in _USUAL["suite"]


def name_the_papers_columns(sheet: Sheet, options: ReadOptions) -> Sheet:
    """Name the columns of the paper's `trials.csv` files, which have no header."""
    if sheet.names[:1] != ["1"] or options.columns:
        return sheet
    is_integer = [bool(re.fullmatch(r"\d+", column[0].as_py())) for column in sheet.columns]
    if is_integer == [True, False, True, True]:
        names = ["task_id", "task", "trial", "success"]
    elif is_integer == [True, True]:
        names = ["episode", "tasks_completed"]
        if options.top_score is None and set(sheet.columns[1].unique().to_pylist()) <= {"0", "1"}:
            raise InputError(
                f"{sheet.path} has no header, and could hold successes or CALVIN's scores. "
                f"Give --max-score 1 or --max-score {CHAIN_LENGTH}."
            )
    else:
        return sheet
    return replace(sheet, names=names, notes=[f"with no header, it was read as {', '.join(names)}"])


def find_roles(sheet: Sheet, flags: Mapping[str, str]) -> Roles:
    """`flags` maps a role to the column that the user chose for it."""
    roles = _find_named_roles(sheet, flags)
    score = roles.columns.get("score") or _find_score(sheet, roles)
    unused = [name for name in roles.unused if name != score]
    roles = replace(roles, columns={**roles.columns, "score": score}, unused=unused)
    if "episode" in roles.columns:
        return replace(roles, trials=None)
    if roles.trials and (roles.has_rates or _SUCCESS_COUNTS.fullmatch(_last_part(score))):
        return roles
    if "score" not in flags and (roles.trials or roles.has_rates):
        raise InputError(
            f"{sheet.path} seems to hold {score} over many episodes, and not a row for each. "
            "Name its columns success_rate and trials, use `manipaudit claim` or `manipaudit "
            "leaderboard`, or insist with --score-column."
        )
    return replace(roles, trials=None)


def find_wide_roles(sheet: Sheet, flags: Mapping[str, str]) -> list[Roles]:
    """Every column that has no other role holds one policy's scores."""
    roles = _find_named_roles(sheet, flags)
    scores = [name for name in roles.unused if not setting_of(name)]
    if "score" in roles.columns or roles.policies or not scores:
        raise InputError(
            f"{sheet.path} does not have a column for each policy. Leave out --wide, and give "
            "--score-column if you need to."
        )
    return [Roles({**roles.columns, "score": name}, rounds=roles.rounds) for name in scores]


def _find_named_roles(sheet: Sheet, flags: Mapping[str, str]) -> Roles:
    flags, rounds = dict(flags), []
    if "+" in flags.get("episode", "") and flags["episode"] not in sheet.names:
        *outer, flags["episode"] = flags["episode"].split("+")
        rounds = [sheet.named(name) for name in outer]
    ignored = [role for role, name in flags.items() if name == NO_COLUMN and role != "score"]
    columns = {role: sheet.named(name) for role, name in flags.items() if role not in ignored}
    names = [name for name in sheet.names if name and name not in (*columns.values(), *rounds)]
    # A nested key is matched by its last part, unless a top-level column has the same name.
    free = {_last_part(name): name for name in sorted(names, key=lambda name: "." not in name)}
    for role, usual in _USUAL.items():
        overruled = role in flags or (role in ("task_index", "sentence") and "task" in flags)
        if not overruled and (present := [name for name in usual if name in free]):
            columns[role] = free.pop(present[0])
    counts = [free.pop(key) for key in list(free) if _COUNTS.fullmatch(key)]
    likely = [key for key in free if re.search("episode|trial", key) and not _MEASURES.search(key)]
    if "episode" not in {*columns, *flags} and len(likely) == 1:
        columns["episode"] = free.pop(likely[0])
    policies = [free.pop(name) for name in _POLICIES if name in free]
    if "policy" in flags:
        policies = [columns.pop("policy"), *policies] if "policy" in columns else []
    return Roles(columns, policies, rounds, list(free.values()), next(iter(counts), None))


def _find_score(sheet: Sheet, roles: Roles) -> str:
    free = {_last_part(name): name for name in roles.unused}
    successes = [name for key, name in free.items() if "success" in key]
    candidates = successes or [free[name] for name in _LAST_RESORT_SCORES if name in free][:1]
    if len(candidates) != 1:
        listed = ", ".join(candidates or filter(None, sheet.names))
        raise InputError(
            f"It is not clear which column of {sheet.path} holds each episode's score. "
            f"Give --score-column with one of: {listed:.400}."
            + " If each policy has a column, `rank --wide` reads them all."
            * (len(free) > 1)
        )
    return candidates[0]


def _last_part(name: str) -> str:
    """`metrics.success` is a `success`. `Trial no.` and `succ. rate` are not nested keys."""
    return simplified(re.sub(r"^(\w+\.)+(?=[a-zA-Z])", "", name))
