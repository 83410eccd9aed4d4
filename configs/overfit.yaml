defaults:
  - protocol
  - simulation
  - planning
  - evaluation
  - _self_
  - benchmark: null # Null: the checkpoint's own.
  - policy: checkpoint

checkpoint: null # A checkpoint file.
run: null # A training folder, for its final checkpoint.
conditions: null # The altered ones. Null: all of the benchmark's that test overfitting.
alpha: 0.05
tolerance: 5 # In points. A condition is cleared if its drop is shown to be smaller.
stop_early: false # Stop the run of a paired condition once it is flagged or cleared.
cluster: null # As for eval.
