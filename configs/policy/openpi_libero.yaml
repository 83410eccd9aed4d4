# As openpi's own LIBERO example talks to its server.
defaults:
  - openpi
  - _self_

chunk: 5
observation:
  images:
    agentview: observation/image
    robot0_eye_in_hand: observation/wrist_image
  size: [224, 224]
  state: observation/state
  task_key: null
action:
  space: libero_panda_osc
