# @package _global_
# widowx_proximity sized for two CPU cores: the same demos, and the first blocks of a frozen DINOv2.
# Its settings were chosen on the validation split of `jittered`.
defaults:
  - override /benchmark: simpler_widowx_ms3
  - override /data: widowx_jittered

model:
  per_task: true
  task_code: false
  image_size: 154
  patch_width: 2
  chunk: 5
  gripper_by_sign: true
trainer:
  steps: 9000
  checkpoint_every: 3000
