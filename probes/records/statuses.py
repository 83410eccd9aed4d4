"""The statuses of episodes and of whole runs, and the columns in which an export keeps them."""

OK, PENDING = "ok", "pending"  # Any other status of an episode is an error.

PARTIAL_COLUMN = "partial_run"  # An export marks the rows of a shard or of a cut log so.
EXTENDED_COLUMN = "extended_run"  # And those of a run that gets the note below.
EXTENDED = (
    "A run was extended after its first results could be seen. If they led to that choice, its "
    "p-values and intervals may not hold their level."
)
CUT_SHORT_COLUMN = "cut_short_by"  # The setting that left episodes unplayed: a key of CUT_SHORT.
CUT_SHORT = {
    "stop_early": "A run was stopped early, at a decision. Its score is not the protocol's.",
    "search": (
        "A search left a checkpoint after its hardest episodes, so its score so far is far too low."
    ),
}
