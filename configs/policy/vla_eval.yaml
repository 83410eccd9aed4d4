# A vla-eval server that takes our observations as they are.
defaults:
  - python
  - _self_

name: vla_eval
observation:
  state: states
  instruction: task_description
parameters:
  send_state: true
  send_wrist_image: true
formats:
  position: delta_xyz
