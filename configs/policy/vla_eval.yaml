# A vla-eval server that takes our observations as they are.
defaults:
  - python
  - _self_

name: vla_eval
observation:
  state: states
  instruction: task_description
formats:
  position: delta_xyz
