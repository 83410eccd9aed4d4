# @package _global_
defaults:
  - override /benchmark: libero_goal
  - override /data: libero_scripted
  - override /model: dinov2_dropout

trainer:
  steps: 18000
  checkpoint_every: 18000
