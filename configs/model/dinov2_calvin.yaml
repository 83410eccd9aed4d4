# The paper's CALVIN probe. It wants a GPU.
defaults:
  - dinov2_cls
  - _self_

proprioception: false
antialias: true
statistics: clip
task_code_length: 10
train_task_code: true
hidden: [1024, 1024, 1024, 1024]
chunk: 10
gripper_by_sign: true
clip: 1
