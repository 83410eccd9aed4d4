# @package _global_
# The paper's shortcut probe on CALVIN D to D. It needs a GPU, the simulator and the data set.
defaults:
  - override /benchmark: calvin_d_d
  - override /model: dinov2_calvin
  - override /trainer: calvin_paper

seed: 0
data:
  path: task_D_D # Where upstream's download script unpacks it.
  demos: null
  stride: 1
  padding: -1
  scaling_frames: 50000
  margin: 10
trainer:
  steps: 40000
  checkpoint_every: 5000
