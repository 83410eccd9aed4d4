"""The words for a conclusion, and for why there is none yet."""

from probes.analysis.conclusions import Conclusion
from probes.stats.margins import Need
from probes.system.text import counted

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
        (errors, "episode ended in an error", "episodes ended in errors"),
        (missing, "episode is missing", "episodes are missing"),
    )
    return " and ".join(counted(*kind) for kind in kinds if kind[0])
