"""One module for each diagnostic. docs/guides/new-diagnostic.md shows how to add one."""

# The modules of this package, in the scorecard's order. Each defines `DIAGNOSTIC`.
DIAGNOSTICS = (
    "shortcut",
    "significance",
    "overfitting",
    "data_source",
    "inputs",
    "integrity",
)
# An audit runs these only if `diagnostics` names them, as each takes several whole evaluations.
ON_REQUEST = ("inputs",)
# An audit folder up to edition 2 of the defaults knows only these, unless it has run another.
FIRST_DIAGNOSTICS = ("shortcut", "significance", "overfitting", "data_source")
