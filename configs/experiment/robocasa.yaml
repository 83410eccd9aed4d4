# @package _global_
# A control: the shortcut probe on RoboCasa's human demos, where the paper's published score is 18.8%.
# No recipe is published for it. This one is ours, and starts from the paper's for LIBERO.
# It needs a GPU, the simulator and the data set.
defaults:
  - override /benchmark: robocasa
  - override /data: recorded
  - override /model: dinov2_cls
  - override /trainer: libero_paper

data:
  path: datasets/v0.1/single_stage # Where upstream's download script puts it, in its clone.
  stride: 1
  flip: none # A demo's kitchen is not the simulator's, so their frames can only raise a doubt.
trainer:
  steps: 44000 # About as many for each task as on LIBERO.
  checkpoint_every: 11000
  augment: true
