# @package _global_
# The control: the shortcut probe trained on real BridgeData V2, where the paper's scored 0%.
# No recipe is published for it. This one is ours, and starts from the paper's for LIBERO.
# It needs a GPU and the data set.
defaults:
  - override /benchmark: simpler_widowx_ms3
  - override /data: bridge
  - override /model: dinov2_cls
  - override /trainer: libero_paper

model:
  chunk: 5
  gripper_by_sign: true
  antialias: true # The simulator's frames are larger than the data set's.
trainer:
  augment: true
