# @package _global_
# A control: the shortcut probe on RoboTwin 2.0, trained and tested in clean scenes.
# No recipe is published for it. This one is ours, and starts from the paper's for LIBERO.
# It needs a GPU, the simulator and the data set.
defaults:
  - override /benchmark: robotwin2_clean
  - override /data: robotwin2
  - override /model: dinov2_cls
  - override /trainer: libero_paper

model:
  antialias: true # The frames are larger than the encoder's input.
trainer:
  steps: 90000 # About as many for each task as on LIBERO.
  checkpoint_every: 30000
  augment: true
