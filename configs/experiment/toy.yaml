# @package _global_
# The shortcut probe on the toy benchmark. It takes seconds, and `train benchmark=toy` follows it.
defaults:
  - override /benchmark: toy
  - override /model: tiny

episodes: 10
data:
  demos: 100
  stride: 2
trainer:
  steps: 1500
  checkpoint_every: 500
  batch_size: 128
  learning_rate: 3.0e-3
  warmup_steps: 50
