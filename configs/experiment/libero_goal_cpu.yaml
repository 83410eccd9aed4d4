# @package _global_
defaults:
  - override /benchmark: libero_goal
  - override /data: libero_scripted
  - override /model: dinov2_narrow

trainer:
  steps: 30000
  checkpoint_every: 30000
