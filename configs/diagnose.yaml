defaults:
  - protocol
  - simulation
  - planning
  - evaluation
  - benchmark: null # Null: the checkpoint's own.
  - policy: checkpoint
  - data: expert
  - _self_

checkpoint: null # A checkpoint file.
run: null # A training folder, for its final checkpoint.
cluster: null # As for eval.
split: validation
episodes: null # For each task and each setting that is tried. Null: 10 in all.
data:
  demos: 1 # For each task, but at least 10 in all.
  stride: 6
