# What eval and train take for their rollouts.
defaults:
  - simulation
  - _self_

split: test
episodes: null # For each task. Null: the protocol's number.
exact: false # Fix the batch shape, threads and precision, so that workers do not affect outcomes.
videos: 0 # Episodes to film, taken from each task in turn.
device: auto # auto, cpu, cuda or cuda:N.
