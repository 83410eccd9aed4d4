"""A gain over a baseline whose episodes are known."""

from dataclasses import dataclass

from probes.analysis.comparison import Comparison, compare, line_up_seeds
from probes.analysis.conclusions import conclude
from probes.analysis.cutoffs import Design, make_design
from probes.analysis.formatting import format_score
from probes.analysis.matching import Matched, conflicting_settings, differing_settings
from probes.analysis.shapes import shape_of
from probes.audit.diagnostic import Check, unfinished
from probes.audit.evidence import Evidence
from probes.envs import InputError
from probes.records.results import Results
from probes.records.table import notes_of
from probes.report.comparisons import describe_differences, describe_gain, gain_headline
from probes.system.text import listed

_ONE_SEED = (
    "With one training seed on each side, this is about those two policies, not their recipes."
)


@dataclass(frozen=True)
class MeasuredGain:
    """`design` is None unless both policies played the same number of trials of every task.

    `conflicts` names the settings by which the baseline took another test.
    """

    name: str
    candidate: str
    baseline: str
    comparison: Comparison
    design: Design | None
    notes: list[str]
    conflicts: list[str]


def check_episodes(gain: MeasuredGain) -> Check:
    compared = gain.comparison
    sentences = [describe_gain(compared, gain.candidate, gain.baseline), *gain.notes]
    sentences += describe_differences(compared) + [_ONE_SEED] * (compared.seeds is None)
    is_flagged = not (compared.significant or compared.undecided)
    conclusion = conclude(is_flagged, compared.significant)
    scores = (compared.baseline.score, compared.candidate.score)
    if gain.conflicts and conclusion == "cleared":
        old, new = (format_score(score, compared.top_score) for score in scores)
        doubt = (
            f"The baseline records another {listed(gain.conflicts)}, which may explain the change "
            f"from its {old} to {new}."
        )
        return Check(" ".join([*sentences, doubt]), "inconclusive", headline=doubt)
    return Check(
        " ".join(sentences),
        conclusion,
        None,
        gain_headline(*scores, compared.top_score, conclusion),
    )


def by_recipe(evidence: Evidence) -> list[Results]:
    """The audited results, in which the seeds of one recipe have become one."""
    candidates = evidence.audited
    for seeds in evidence.seeds:
        finals = [training.final for training in seeds.finished]
        others = [each for each in candidates if not any(each is final for final in finals)]
        if len(candidates) - len(others) > 1:
            candidates = [*others, seeds.stacked_finals()]
    return candidates


def unfinished_seeds(evidence: Evidence) -> list[Check]:
    """A gain of the seeds that have finished may not hold over them all."""
    return [
        unfinished(training.name)
        for seeds in evidence.seeds
        if any(each.final is audited for each in seeds.finished for audited in evidence.audited)
        for training in seeds.unfinished
    ]


def over_episodes(old: Results, new: Results, alpha: float) -> MeasuredGain | Check:
    for results in (old, new):
        if not results.table.done.any():
            return unfinished(results.name)
    tables = [old.table, new.table]
    if len({table.benchmark for table in tables} - {None}) > 1:
        text = f"{old.name} is on {old.table.benchmark}, but {new.name} on {new.table.benchmark}."
        return Check(text, "not_tested")
    paired, notes = True, []
    try:
        advice = "So they are taken as independent samples."
        Matched(line_up_seeds(old.table, new.table, advice), paired, advice)
    except InputError as unpaired:
        paired, notes = False, [str(unpaired)]
    try:
        compared = compare(old.table, new.table, paired, alpha, in_rounds=True)
    except InputError as error:
        return Check(f"{new.name} cannot be compared with {old.name}. {error}", "not_tested")
    notes += [note for note in compared.notes if note not in notes_of(tables)]
    uses_all = compared.baseline.episodes == compared.candidate.episodes == len(new.table.task)
    uses_all &= compared.seeds is None
    shape = shape_of(new.table) if uses_all else None
    design = make_design(new.table.benchmark, shape, alpha, paired) if shape else None
    conflicts = conflicting_settings(old.table, new.table, "benchmark.horizon" in new.overrides)
    conflicts += ["condition"] * ("condition" in differing_settings(tables))
    name = f"{new.name} over {old.name}"
    return MeasuredGain(name, new.name, old.name, compared, design, notes, conflicts)
