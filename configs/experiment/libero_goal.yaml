# @package _global_
# The paper's shortcut probe on LIBERO Goal. It needs a GPU and the official demos.
defaults:
  - override /benchmark: libero_goal
  - override /data: libero_official
  - override /model: dinov2_cls
  - override /trainer: libero_paper

seed: 3
benchmark:
  protocol: paper
  seed: ${seed}
trainer:
  augment: true
