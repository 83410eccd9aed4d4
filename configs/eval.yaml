defaults:
  - protocol
  - simulation
  - planning
  - evaluation
  - _self_
  - benchmark: null # Null: the checkpoint's own.
  - policy: checkpoint
  - logger: wandb

# The benchmark.* keys default to the training's, except the horizon, renderer and interpreter.
checkpoint: null # A checkpoint file.
run: null # A training folder, all of whose checkpoints are evaluated.
cluster: null # A running Ray cluster for the rollouts: auto, or HOST:PORT.
search: false # With run: play only what it takes to find the best and the cross-fitted scores.

stop_early: false # Play the baseline's episodes in rounds, until the policy is better or worse.
baseline: null # A run or a file of results.
margin: null # In points. Also stop once the policy is shown to lose less than this.
alpha: 0.05 # For each of those decisions.
