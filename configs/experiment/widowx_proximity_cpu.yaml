# @package _global_
# widowx_proximity sized for two CPU cores: the same starts, and the first blocks of a frozen DINOv2.
defaults:
  - override /benchmark: simpler_widowx_ms3
  - override /data: widowx_jittered

data:
  stride: 2
model:
  per_task: true
  task_code: false
  image_size: 154
  chunk: 5
  gripper_by_sign: true
trainer:
  steps: 4000
  checkpoint_every: 2000
