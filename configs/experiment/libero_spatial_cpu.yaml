# @package _global_
defaults:
  - override /benchmark: libero_spatial
  - override /data: libero_scripted

trainer:
  steps: 20000
  checkpoint_every: 20000
