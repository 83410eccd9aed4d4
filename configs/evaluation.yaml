# What eval and train take for their rollouts.
defaults:
  - planning
  - _self_

exact: false # Fix the batch shape, threads and precision, so that workers do not affect outcomes.
videos: 0 # Episodes to film, taken from each task in turn.
traces: false # Keep a hash of every state, frame and action, for `manipaudit diverge`.
