# @package _global_
# The paper's shortcut probe on CALVIN ABCD to D. It needs a GPU, the simulator and the data set.
defaults:
  - override /benchmark: calvin_abcd_d
  - override /model: dinov2_calvin
  - override /trainer: calvin_paper

seed: 0
data:
  path: task_ABCD_D # Where upstream's download script unpacks it.
  demos: null
  stride: 1
  padding: -1
  scaling_frames: 50000
trainer:
  steps: 150000
  checkpoint_every: 10000
