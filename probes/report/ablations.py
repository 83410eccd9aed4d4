"""What a policy loses without each input, in sentences and as a table."""

from probes.analysis.ablation import Ablations, InputDrop, SwapDrop
from probes.analysis.formatting import format_gap, format_score, format_upper_bound
from probes.records.ablation import BLANK, CAMERA, PARAPHRASED, STATE, SWAPPED
from probes.records.groups import known_benchmark
from probes.report.conclusions import describe_doubt, describe_unsure
from probes.report.document import SCALE, Listing, as_figure, as_gap, as_range, as_score
from probes.system.text import counted

_OUTSIDE_THE_DATA = (
    "A blank or held input is outside the training data. So a drop shows only that the policy is "
    "sensitive to the change, and only the lack of a drop shows that it does not need the input."
)
_LOOKUP = "A policy that only looks known sentences up in a table would pass this too."


def describe_use(result: Ablations) -> str:
    """The answer to whether the policy uses its instruction."""
    swap = next((row for row in result.ablations if isinstance(row, SwapDrop)), None)
    if result.conclusion == "flagged":
        return f"The score does not show that the policy uses its instruction{whose_words(result)}."
    if result.conclusion == "cleared" and swap:
        followed, usual = (format_score(share, 1) for share in (swap.followed, swap.usual))
        return (
            "The policy responds to its instruction: it does the task asked for more often than "
            f"the usual one, {followed} against {usual}. {_LOOKUP}"
        )
    if result.conclusion == "not_tested" and any(row.input == BLANK for row in result.ablations):
        return "The policy scores too little to show whether it uses its instruction."
    if result.conclusion == "not_tested":
        return f"Whether the policy uses its instruction needs a score under {BLANK} or {SWAPPED}."
    text = "It is not shown whether the policy uses its instruction."
    if result.need:
        return text + describe_doubt(0, 0, result.need)
    return text if swap else f"{text} Only {SWAPPED} can show that it does."


def whose_words(result: Ablations) -> str:
    """A clause for a benchmark whose score was never meant to show the use of language."""
    known = known_benchmark(result.benchmark)
    is_ours = known is not None and not known.has_instructions
    return f", but {result.benchmark} has no instructions of its own" * is_ours


def describe_ablation(row: InputDrop, result: Ablations) -> str:
    if isinstance(row, SwapDrop):
        return _describe_swap(row)
    top = result.top_score
    before, after = (format_score(score, top) for score in (row.unchanged, row.changed))
    text = f"With {_change(row)}, the score goes from {before} to {after}."
    most = format_upper_bound(row.upper_bound, top)
    if row.effect != "inconclusive" and (unsure := describe_unsure(row.errors, row.missing)):
        text += f" Of the two runs, {unsure}; an error counts in the score."
    if row.effect == "nothing_to_lose":
        return f"{text} The unchanged score is too low for a small drop to mean anything."
    if row.effect == "drop":
        return f"{text} The drop of {format_gap(row.drop, top)} is significant."
    if row.effect == "no_drop":
        return f"{text} Any drop is at most {most}, so the policy {_does_not_need(row)}."
    doubt = describe_doubt(row.errors, row.missing, row.need, row.repeats_layouts)
    return f"{text} No drop is shown, but the results allow one of up to {most}.{doubt}"


def describe_omissions(result: Ablations) -> list[str]:
    return [f"{each.input} was not measured. {each.reason}" for each in result.not_run]


def ablation_table(result: Ablations) -> Listing:
    top, subject = result.top_score, " on ".join(filter(None, (result.policy, result.benchmark)))
    rows = [
        (
            row.input + {"blank": " (blank)", "first": " (held)"}.get(row.fill or "", ""),
            row.episodes,
            as_score(row.unchanged, top),
            as_score(row.changed, top),
            as_gap(row.drop, top),
            as_range(row.interval, top),
            as_figure(row.p_adjusted),
            as_score(row.followed, 1) if isinstance(row, SwapDrop) else None,
        )
        for row in result.ablations
    ]
    headings = ["Input", "Episodes", "Unchanged", "Changed", "Drop", "95% interval"]
    caption = (
        f"Ablations of {subject}, paired on the same starts. The tests are two-sided, with Holm's "
        f"correction at alpha = {result.alpha:g}. The intervals are uncorrected. {SCALE}"
    )
    is_outside = any(row.fill or row.input == BLANK for row in result.ablations)
    notes = [_OUTSIDE_THE_DATA] * is_outside + result.notes
    return Listing("ablations", caption, [*headings, "Corrected p", "Followed"], rows, notes)


def _describe_swap(row: SwapDrop) -> str:
    followed, usual, neither = (format_score(s, 1) for s in (row.followed, row.usual, row.neither))
    text = (
        f"Asked for another task in {counted(row.episodes, 'episode')}, the policy did it in "
        f"{followed}, did the scene's usual task in {usual}, and did neither in {neither}."
    )
    if unsure := describe_unsure(row.errors, row.missing):
        text += f" Of the two runs, {unsure}; a swapped episode with an error counts as neither."
    if row.prefers:
        more = {"asked": "the task asked for", "usual": "the usual task"}[row.prefers]
        return f"{text} It does {more} significantly more often."
    return f"{text} Neither task is significantly more common."


def _change(row: InputDrop) -> str:
    if row.input in (BLANK, PARAPHRASED):
        return f"the instruction {row.input.partition('_')[2]}"
    what = "the state" if row.input == STATE else f"the camera {row.input.removeprefix(CAMERA)}"
    return f"{what} {'blank' if row.fill == 'blank' else 'held at its first value'}"


def _does_not_need(row: InputDrop) -> str:
    if row.input == PARAPHRASED:
        return "does not need the usual wording"
    return "needs at most that first value" if row.fill == "first" else "does not need it"
