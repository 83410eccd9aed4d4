defaults:
  - protocol
  - simulation
  - planning
  - evaluation
  - ablation
  - _self_
  - benchmark: null # Null: the checkpoint's own.
  - policy: checkpoint

checkpoint: null # A checkpoint file.
run: null # A training folder, for its final checkpoint.
alpha: 0.05
tolerance: 5 # In points. An input is not needed if its drop is shown to be smaller.
stop_early: false # Stop the run of an input, other than the swap, once its effect is shown.
cluster: null # As for eval.
