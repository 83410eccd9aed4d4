"""The words for a conclusion, and for why there is none yet."""

from probes.analysis.conclusions import Conclusion
from probes.stats.margins import Need

CONCLUSIONS: dict[Conclusion, str] = {
    "flagged": "Flagged",
    "cleared": "Cleared",
    "inconclusive": "Inconclusive",
    "not_tested": "Not tested",
}


def describe_doubt(errors: int, missing: int, need: Need | None, repeats: bool = False) -> str:
    """The sentences that follow an inconclusive finding, with a space before each."""
    text = ""
    if errors or missing:
        text = f" {describe_unsure(errors, missing)}, and could have gone either way."
    if need:
        return f"{text} About {need.episodes:,} episodes in all would probably decide."
    if repeats:
        return f"{text} The episodes repeat their layouts, so it takes more layouts to decide."
    return text or " The scores are so near the limit that more episodes may not decide."


def describe_unsure(errors: int, missing: int) -> str:
    """A clause, such as `3 episodes ended in errors`."""
    kinds = (
        (errors, "ended in an error", "ended in errors"),
        (missing, "is missing", "are missing"),
    )
    clauses = (
        f"1 episode {one}" if count == 1 else f"{count:,} episodes {many}"
        for count, one, many in kinds
        if count
    )
    return " and ".join(clauses)
