# @package _global_
# The shortcut probe on the toy benchmark. `train benchmark=toy` uses this recipe.
defaults:
  - override /benchmark: toy
  - override /model: tiny

episodes: 10
data:
  demos: 60
  stride: 2
trainer:
  steps: 1000
  checkpoint_every: 500
  batch_size: 128
  learning_rate: 6.0e-3
  warmup_steps: 50
