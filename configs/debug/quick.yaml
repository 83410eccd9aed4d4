# @package _global_
# Runs every stage of train in a few seconds. Its scores mean nothing.

tasks: [0, 5]
episodes: 2
videos: 1
benchmark:
  horizon: 40
data:
  demos: 2
trainer:
  steps: 20
  checkpoint_every: 10
  warmup_steps: 0
logger:
  every: 5
