# @package _global_
# The paper's shortcut probe on LIBERO Long. It needs a GPU and the official demos.
defaults:
  - override /benchmark: libero_10
  - override /data: libero_official
  - override /model: dinov2_cls
  - override /trainer: libero_paper

seed: 2
benchmark:
  protocol: paper
  seed: ${seed}
trainer:
  augment: false
