# @package _global_
# The shortcut probe on the toy benchmark. It takes seconds, and `train benchmark=toy` follows it.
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
