defaults:
  - protocol
  - simulation
  - planning
  - evaluation
  - _self_
  - benchmark: null # Null: the checkpoint's own.
  - policy: checkpoint

checkpoint: null # A checkpoint file.
run: null # A training folder, all of whose checkpoints are evaluated.
cluster: null # A running Ray cluster for the rollouts: auto, or HOST:PORT.
