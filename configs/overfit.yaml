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
cluster: null # As for eval.
